import subprocess
import sys


def test_generated_requests_never_fail_and_get_the_documented_shapes(launch, model, tmp_path):
    server = launch(model, "--workers", "1", "--refit-every", "0").ready()
    checks = (
        "not_a_server_error,status_code_conformance,content_type_conformance,"
        "response_schema_conformance"
    )
    options = ["--checks", checks, "--phases", "fuzzing", "--max-examples", "15", "--seed", "1"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    server.refit()  # whatever was accepted can be fitted on
    server.stop()
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    assert "Traceback" not in server.log.read_text()
