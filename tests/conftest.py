import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("QUADWALK_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"no public data in {folder}; set QUADWALK_TEST_DATA")
    return folder


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if any test was skipped")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter.stats.get("skipped"):
        reporter.write_line("\nFailed: tests were skipped under --no-skips", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
