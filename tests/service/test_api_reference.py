import pytest
from playwright.sync_api import expect
from polars.testing import assert_frame_equal

import quadwalk as qw


def execute(page, method, path, **typed):
    """Open a route, press Execute, and return the response."""
    block = page.locator(f".opblock-{method}", has=page.locator(f'[data-path="{path}"]'))
    block.locator(".opblock-summary-control").click()
    for name, text in typed.items():
        block.get_by_placeholder(name, exact=True).fill(text)
    with page.expect_response(lambda reply: reply.request.resource_type == "fetch") as sent:
        block.get_by_role("button", name="Execute").click()
    expect(block.locator(".live-responses-table")).to_be_visible()
    block.locator(".opblock-summary-control").click()
    return sent.value


@pytest.fixture(scope="module")
def own(launch, model):
    server = launch(model, "--workers", "1", "--refit-every", "0").ready()
    yield server
    server.stop()


def test_every_example_works_and_leaves_the_model_unharmed(page, own, model):
    page.goto(f"{own.url}/docs")
    paths = own.http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path]]
    expect(page.locator(".opblock")).to_have_count(len(routes))
    for method, path in routes:
        reply = execute(page, method, path)
        assert reply.ok, (method, reply.url, reply.text())
        if {"lists", "queries"}.intersection(paths[path][method]["tags"]):
            answer = reply.json()
            assert not answer.pop("unknown_items"), reply.url
            assert [rows for rows in answer.values() if rows and isinstance(rows, list)], reply.url

    own.refit()
    assert own.get("model")["generation"] > 1
    refitted = qw.load(own.model)
    for table in ("events", "items", "user_attributes"):
        assert_frame_equal(getattr(refitted, table), getattr(model, table))
    assert_frame_equal(refitted.recommend(), model.recommend())
    assert own.get("hidden")["items"] == own.get("results")["results"] == []


def test_an_id_typed_as_it_is_gets_forgotten_and_leaves_the_examples(page, own, model):
    page.goto(f"{own.url}/docs")
    reply = execute(page, "delete", "/v1/users/{user}", user="50% off?#&")
    assert reply.headers["quadwalk-found"] == "true"
    assert own.history("50% off?#&") is None
    own.forget(model.users[0])
    page.reload()
    assert execute(page, "get", "/v1/users/{user}/history").ok


def test_examples_have_real_ids_only_with_the_key(page, locked, model):
    assert "a-user" in page.request.get(f"{locked.url}/openapi.json").text()
    assert page.request.get(f"{locked.url}/examples.json").status == 401
    page.goto(f"{locked.url}/docs")
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".modal-ux input").fill(locked.headers["Authorization"].split()[1])
    with page.expect_response("**/examples.json") as loaded:
        page.locator(".modal-ux .authorize").click()
    loaded.value.finished()
    page.locator(".modal-ux .btn-done").click()
    assert execute(page, "get", "/v1/users/{user}/history").ok


def test_every_route_field_and_error_is_described(server):
    schema = server.http.get("/openapi.json").json()
    parts = {
        (name, field): about
        for name, kind in schema["components"]["schemas"].items()
        for field, about in kind.get("properties", {}).items()
    }
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            parts[method, path] = operation
            parts |= {(method, path, p["name"]): p for p in operation.get("parameters", ())}
            parts |= {(method, path, code): r for code, r in operation["responses"].items()}
            assert not path.startswith("/v1") or {"401", "422"} <= set(operation["responses"])
    assert [where for where, part in parts.items() if not part.get("description")] == []
