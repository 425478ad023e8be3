import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    path = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if not path:
        pytest.skip("Chromium is not on the PATH; install it to test the explorer")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """A page that must raise no error and fetch nothing from elsewhere."""
    page, faults = browser.new_page(viewport={"width": 1440, "height": 900}), []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    page.route(lambda url: not url.startswith(("http://127.0.0.1:", "http://localhost:")), refuse)
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    yield page
    page.close()
    assert not faults


def expect_list(page, table):
    expect(page.locator("#list .name")).to_have_text(table["title"].to_list())


def test_a_user_is_found_and_explored_by_keyboard(page, server, model):
    page.goto(server.url)
    expect(page.locator(".goal")).to_be_visible()
    for key in ("Tab", "Tab", "1", "2"):
        page.keyboard.press(key)
    expect(page.get_by_role("option").nth(1)).to_have_text("120")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    listed = model.recommend(["120"])
    expect_list(page, listed)
    expect(page.locator("#history .name")).to_have_text(model.history("120")["title"].to_list())
    expect(page.locator("#mix .name").first).to_have_text(model.profile("120")["category"][0])

    for key in ["Tab"] * 4 + ["ArrowDown"]:  # past the link, the history and the dial
        page.keyboard.press(key)
    expect(page.locator(".goal .name")).to_have_text(listed["title"][1])


def test_edges_are_as_wide_as_their_contributions(page, server, model):
    page.goto(f"{server.url}/#user=3")
    parts = model.explain("3", model.recommend(["3"])["item"][0]).filter(kind="item")
    first, second = parts.sort(parts["contribution"].abs(), descending=True).to_dicts()[:2]
    expect(page.locator(".step .name").first).to_have_text(first["title"])
    expect(page.locator("#graph h3")).to_have_text(["Categories", "User", "Items", "Categories"])
    widths = page.locator("#edges path").evaluate_all("all => all.map(p => +p.dataset.width)")
    widths = widths[page.locator("#tastes li").count() :]
    ratio = abs(first["contribution"] / second["contribution"])
    assert widths[0] / widths[2] == pytest.approx(ratio, rel=1e-3)


def test_the_dial_moves_the_mix(page, server, model):
    page.goto(f"{server.url}/#user=3")
    overlap = page.locator("#overlap")
    expect(overlap).to_contain_text("%")
    before = int(overlap.inner_text().split("%")[0])
    page.locator("#calibration").press("End")
    expect_list(page, model.recommend(["3"], calibration=1))
    assert int(overlap.inner_text().split("%")[0]) > before


def test_a_basket_is_built_by_title_and_markup_stays_text(page, server, model, markup):
    page.goto(server.url)
    expect(page.locator(".goal")).to_be_visible()
    page.get_by_text("A basket").click()
    page.get_by_role("combobox").fill("onerror")
    page.get_by_role("option", name=markup).click()
    expect_list(page, model.recommend_for(["1"]))
    expect(page.locator("#history .name")).to_have_text(markup)
    expect(page.locator(".step .name").first).to_have_text(markup)
    assert page.locator("main img").count() == 0
    assert page.evaluate("window.broken") is None
    page.get_by_role("button", name="Remove").click()
    expect_list(page, model.recommend_for([]))


def test_it_fits_a_phone(page, server, model):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{server.url}/#user=3")
    page.locator("#list label").nth(2).click()
    expect(page.locator(".goal .name")).to_have_text(model.recommend(["3"])["title"][2])
    expect(page.locator(".goal")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    frame = page.locator("#graph").bounding_box()
    assert page.evaluate("document.querySelector('#edges').getBBox().height") < frame["height"]


def test_it_asks_for_the_key(page, locked):
    page.goto(locked.url)
    page.get_by_label("API key", exact=True).fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("not accepted")).to_be_visible()
    page.get_by_label("API key", exact=True).fill(locked.headers["Authorization"].split()[1])
    page.keyboard.press("Enter")
    expect(page.locator("#list label")).to_have_count(10)


def test_the_api_docs_need_nothing_from_outside(page, server):
    page.goto(f"{server.url}/docs")
    expect(page.get_by_text("/v1/events")).to_be_visible()


def test_a_page_of_another_origin_can_neither_read_nor_write(page, server, locked):
    page.goto(f"{locked.url}/healthz")
    before = server.get("model")
    attempts = """async (url) => {
        const body = JSON.stringify({events: [{user: "intruder", item: "4"}]});
        const json = {"Content-Type": "application/json"};
        const tries = await Promise.allSettled([
            fetch(`${url}/v1/users/3/history`),
            fetch(`${url}/v1/users/3`, {method: "DELETE"}),
            fetch(`${url}/v1/events`, {method: "POST", body, headers: json}),
            fetch(`${url}/v1/events`, {method: "POST", body: new Blob([body]), mode: "no-cors"}),
            fetch(`${url}/v1/refit`, {method: "POST", mode: "no-cors"}),
        ]);
        return tries.map((attempt) => attempt.status);
    }"""
    assert page.evaluate(attempts, server.url) == ["rejected"] * 5
    assert server.get("model") == before
