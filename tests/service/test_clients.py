"""Real clients, and a real proxy with TLS and a path prefix."""

import json
import shutil
import subprocess
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright


def installed(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def test_javas_default_client_can_post(server):
    installed("javac")
    bodies = [json.dumps({"events": [{"user": "duke", "item": item}]}) for item in "45"]
    command = ["java", Path(__file__).with_name("Post.java"), f"{server.url}/v1/events", *bodies]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
    assert [json.loads(line)["accepted"] for line in done.stdout.splitlines()] == [1, 1]
    assert server.history("duke") == ["5", "4"]


@pytest.mark.parametrize("framing", [[], ["-H", "Transfer-Encoding: chunked"]])
def test_curl_can_post_while_offering_http2(server, framing):
    body = json.dumps({"history": ["4"] * 3000, "k": 3})
    command = [installed("curl"), "-s", "--noproxy", "*", "--http2", *framing, "--json", body]
    reply = subprocess.check_output([*command, f"{server.url}/v1/recommendations"], timeout=60)
    assert len(json.loads(reply)["items"]) == 3


def test_any_id_passes_the_documented_proxy(locked, nginx, odd_ids):
    url = nginx([locked.port])
    with httpx.Client(headers=locked.headers, verify=False, trust_env=False) as http:
        for user in odd_ids:
            reply = http.get(f"{url}/v1/users/{quote(user, safe='')}/recommendations?k=3").json()
            assert [entry["item"] for entry in reply["items"]] == locked.listed(user, k=3)


def test_the_pages_work_behind_the_documented_proxy(locked, nginx):
    url, key = nginx([locked.port]), locked.headers["Authorization"].split()[1]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=installed("chromium"))
        page, responses = browser.new_page(ignore_https_errors=True), []
        page.on("response", responses.append)

        page.goto(f"{url}/docs")
        operation = page.locator(".opblock", has_text="/healthz")
        operation.locator(".opblock-summary-control").click()
        operation.get_by_role("button", name="Execute").click()
        expect(operation.locator(".live-responses-table")).to_contain_text("alive", timeout=30_000)

        page.goto(url)
        page.locator("#key").fill(key)
        page.keyboard.press("Enter")
        expect(page.locator("#list .name")).to_have_count(10, timeout=30_000)
        assert all(reply.url.startswith(url) for reply in responses)
        assert not [reply.url for reply in responses if reply.status not in (200, 301, 304, 401)]
