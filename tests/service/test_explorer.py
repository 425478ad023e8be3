import json
import re
import subprocess
from datetime import UTC, datetime

import polars as pl
import pytest
from playwright.sync_api import expect

import quadwalk as qw
from quadwalk.generated import generate

PHONE = {"width": 360, "height": 740}
FILMS = [
    "Misérables, Les (1995)",
    "Matrix Reloaded, The (2003)",
    "Matrix, The (1999)",
    "Star Wars: Episode V - The Empire Strikes Back (1980)",
    "The Complete Illustrated History of the World in Many Heavy Volumes, Part One",
    "The Complete Illustrated History of the World in Many Heavy Volumes, Part Two",
]


@pytest.fixture(scope="module")
def groceries():
    """Generated. Few items have titles, there are 9,000 categories, and user 1 has 350 items."""
    events, _ = generate(users=60, items=400, events=2000)
    long = pl.DataFrame({"user": "1", "item": [str(n) for n in range(1, 351)], "time": 1e9})
    events = pl.concat([events.select("user", "item", pl.col("time").cast(float)), long])
    number = pl.int_range(1, 9001, eager=True)
    items = pl.DataFrame({"item": number.cast(str), "n": number}).select(
        "item",
        title=pl.col("n").replace_strict(dict(enumerate(FILMS, 8001)), default=None),
        categories=pl.format("GROCERY|KIND {} OF TINNED VEGETABLES", "n"),
        price=pl.col("n") % 50,
    )
    return qw.fit(qw.read(events, items), "rp3beta")


@pytest.fixture(scope="module")
def shop(launch, groceries, tmp_path_factory):
    """With a trial, of the same model."""
    groceries.save(other := tmp_path_factory.mktemp("trial") / "other.qw")
    options = "--workers", "1", "--refit-every", "0", "--challenger", other, "--share", "0.5"
    server = launch(groceries, *options).ready()
    yield server
    server.stop()


def expect_list(page, table):
    assert len(table)
    expect(page.locator("#list .name")).to_have_text(table["title"].to_list())


def enter(page, field, text):
    page.locator(field).fill(text)
    page.locator(field).press("Enter")


def pick(page, field, text, name=None):
    page.locator(field).fill(text)
    page.get_by_role("option", name=name or text).first.click()


def title_of(model, item):
    return model.items.filter(item=item)["title"].item()


def figures(page, selector):
    texts = page.locator(selector).all_inner_texts()
    return [int(text.replace("\u2212", "-").replace(".", "")) for text in texts]


def test_a_user_is_found_and_explored_by_keyboard(page, server, model):
    page.goto(server.url)
    expect(page.locator(".goal")).to_be_visible()
    for key in ("Tab", "Tab", "1", "2"):
        page.keyboard.press(key)
    expect(page.locator("#search-matches li").nth(1)).to_have_text("120")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    listed = model.recommend(["120"])
    expect_list(page, listed)
    expect(page.locator("#who")).to_have_text("User 120")
    expect(page.locator("#offer-title")).to_have_text("Recommended for user 120")
    expect(page.locator("#history .name")).to_have_text(model.history("120")["title"].to_list())
    expect(page.locator("#mix .name").first).to_have_text(model.profile("120")["category"][0])

    page.locator("#calibration").press("Tab")
    page.keyboard.press("ArrowDown")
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


def test_shown_parts_add_up_to_the_score_and_signals_are_explained(page, server, model):
    page.goto(f"{server.url}/#user=3&boost=2")
    explained = set()
    for place, row in enumerate(model.recommend(["3"], boost="2").to_dicts()):
        page.locator("#list label").nth(place).click()
        expect(page.locator(".goal .note")).to_contain_text(f"No. {place + 1} ")
        *groups, score = figures(page, "#sum b")
        assert sum(figures(page, ".step .figure")) == sum(groups) == score
        shown = float(page.locator("#sum .whole b").inner_text().replace("\u2212", "-"))
        assert shown == pytest.approx(row["score"], rel=0.01)
        signals = page.locator(".step.signals .name").all_inner_texts()
        terms = page.locator("#glossary b").all_inner_texts()
        assert terms == [name for name in signals if "other signals" not in name]
        explained.update(terms)
    assert {"Long walks", "Boost"} <= explained


def test_parts_that_all_round_down_still_add_up(page, server):
    names = "baseline", "long walks", "popularity"
    parts = [{"kind": n, "name": n, "contribution": 0.1004, "detail": ""} for n in names]
    page.route("**/v1/explanation", lambda route: route.fulfill(json={"parts": parts}))
    page.goto(f"{server.url}/#user=3")
    expect(page.locator(".step .figure")).to_have_text(["+0.101", "+0.100", "+0.100"])
    expect(page.locator("#sum .whole")).to_have_text("score +0.301")
    expect(page.locator("#glossary")).to_contain_text("Baseline The score of a typical candidate")


def test_the_dial_moves_the_mix_and_says_what_it_brought_in(page, server, model):
    page.goto(f"{server.url}/#user=3")
    overlap = page.locator("#overlap")
    expect(overlap).to_contain_text("%")
    before = int(overlap.inner_text().split("%")[0])
    page.locator("#calibration").press("End")
    expect_list(page, listed := model.recommend(["3"], calibration=1))
    assert int(overlap.inner_text().split("%")[0]) > before
    new = listed.join(model.recommend(["3"]), on="item", how="anti", maintain_order="left")
    marked = page.locator("#list label", has_text="brought in by the dial")
    expect(marked.locator(".name")).to_have_text(new["title"].to_list())
    marked.first.click()
    expect(page.locator("#glossary")).to_contain_text("The dial brought it in")


def test_a_basket_is_built_and_rated_and_markup_stays_text(page, server, model, markup):
    page.goto(server.url)
    page.get_by_text("A basket").click()
    pick(page, "#search", "onerror", markup)
    expect_list(page, model.recommend_for(["1"]))
    expect(page.locator("#history .name")).to_have_text(markup)
    expect(page.locator(".step .name").first).to_have_text(markup)
    page.locator("#history select").select_option("★ 1")
    expect_list(page, model.recommend_for({"1": 1}))
    page.get_by_text("More rules").click()
    pick(page, "#exclude", "onerror", markup)
    expect(page.locator(".chips .name")).to_have_text(markup)
    enter(page, "#where", markup)
    expect(page.locator("#error")).to_contain_text("where")
    assert page.locator("body img").count() == 1  # the logo
    assert page.evaluate("window.broken") is None
    enter(page, "#where", "")
    page.locator("#history").get_by_role("button", name="Remove").click()
    expect_list(page, model.recommend_for([], exclude=["1"]))


def test_every_place_can_be_tried(page, server, model):
    page.goto(f"{server.url}/#mode=item")
    expect(page.locator("#list")).to_contain_text("Choose an item")
    pick(page, "#search", "7", title_of(model, "7"))
    expect(page.locator("#who")).to_have_text(title_of(model, "7"))
    expect_list(page, similar := model.similar("7", reasons=True))
    expect(page.locator("#list .note")).to_have_text(similar["reason"].to_list())
    page.locator("#places").get_by_text("Bought together").click()
    expect_list(page, model.together("7"))
    page.get_by_text("More rules").click()
    enter(page, "#viewer", "3")
    expect_list(page, model.together("7", user="3"))
    page.locator("#places").get_by_text("Audience").click()
    expect_list(page, audience := model.audience("7").select(title="User " + pl.col("user")))
    page.locator("#list a").first.click()
    expect(page.locator("#who")).to_have_text(audience["title"][0])

    page.goto(f"{server.url}/#mode=basket&basket=7&basket=12&place=together")
    expect_list(page, model.together(["7", "12"]))
    page.goto(f"{server.url}/#user=3&place=trending")
    expect_list(page, model.trending(user="3"))
    page.locator("#places").get_by_text("Ranked").click()
    page.locator("#owned").select_option("allow")
    for item in ("7", "12"):
        pick(page, "#candidates", item, title_of(model, item))
    expect_list(page, ranked := model.rank("3", ["7", "12"], owned="allow"))
    expect(page.locator(".goal .name")).to_have_text(ranked["title"][0])


def test_rules_combine_and_the_copied_curl_line_gives_the_same_list(page, server, model):
    page.context.grant_permissions(["clipboard-read"])
    page.goto(f"{server.url}/#user=3")
    page.get_by_text("More rules").click()
    categories = model.profile("3")["category"][:2].to_list()
    for category in categories:
        pick(page, "#categories", category.lower(), category)
    typed = {"params": "most=0.5, least=0", "at_most": "categories=4", "k": "4", "offset": "1"}
    where = "popularity BETWEEN least AND most AND title <> 'it''s $(echo) `x`'"
    expressions = {"where": where, "boost": "1 - popularity"}
    for name, text in (typed | expressions).items():
        enter(page, f"#{name}", text)
    rules = {"params": {"most": 0.5, "least": 0}, "at_most": {"categories": 4}, "offset": 1}
    listed = model.recommend(["3"], 4, categories=categories, **rules, **expressions)
    expect_list(page, listed)
    expect(page.locator("#list .note").first).to_contain_text("popularity 0.")

    page.get_by_role("button", name="Copy").click()
    line = page.evaluate("navigator.clipboard.readText()")
    reply = subprocess.run(["sh", "-c", f"{line} --noproxy '*'"], capture_output=True, check=True)
    assert [entry["item"] for entry in json.loads(reply.stdout)["items"]] == list(listed["item"])


def test_a_mistake_in_a_rule_is_shown_at_its_field(page, server, model):
    page.goto(f"{server.url}/#user=3")
    enter(page, "#where", "populrity > 0")
    expect(page.locator("#list")).to_contain_text("'popularity'")
    expect(page.locator("#where")).to_have_attribute("aria-invalid", "true")
    expect(page.locator("#why")).to_be_hidden()
    enter(page, "#where", "")
    expect_list(page, model.recommend(["3"]))
    expect(page.locator("#error")).to_be_hidden()


def test_the_address_keeps_the_whole_view(page, server, model):
    page.goto(f"{server.url}/#mode=basket&basket=7&basket=a%2Fb")
    page.locator("#history select").last.select_option("★ 5")
    page.locator("#calibration").fill("0.5")
    enter(page, "#at_most", "categories=5")
    history = [{"item": "7"}, {"item": "a/b", "rating": 5}]
    listed = model.recommend_for(history, calibration=0.5, at_most={"categories": 5})
    expect_list(page, listed)
    page.locator("#list label").nth(3).click()
    page.reload()
    expect_list(page, listed)
    expect(page.locator(".goal .name")).to_have_text(listed["title"][3])
    expect(page.locator("#history select").last).to_have_value("5")
    expect(page.locator("#pull")).to_have_text("0.50")
    page.go_back()
    expect(page.locator("#at_most")).to_have_value("")
    expect_list(page, model.recommend_for(history, calibration=0.5))


def test_a_slow_list_is_never_shown_as_another_users(page, server, model):
    page.goto(f"{server.url}/#user=3")
    expect(page.locator(".goal")).to_be_visible()
    held = []
    page.route("**/v1/recommendations", lambda route: held.append(route), times=1)
    with page.expect_request("**/v1/recommendations"):
        enter(page, "#search", "4")
    expect(page.locator("#history .name")).to_have_text(model.history("4")["title"].to_list())
    expect(page.locator("#list")).to_have_text("Loading…")
    expect(page.locator("#why")).to_be_hidden()
    enter(page, "#search", "5")
    expect_list(page, model.recommend(["5"]))
    with page.expect_response("**/v1/recommendations") as late:
        held[0].continue_()
    late.value.finished()
    page.locator("#list label").nth(1).click()
    expect(page.locator(".goal .name")).to_have_text(model.recommend(["5"])["title"][1])
    expect_list(page, model.recommend(["5"]))


@pytest.mark.parametrize("path", ["history", "recommendations"])
@pytest.mark.parametrize(
    ("fail", "message"),
    [
        (lambda route: route.abort(), "cannot be reached"),
        (lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"), "status 502"),
    ],
)
def test_a_failure_is_plain_and_can_be_retried(page, server, model, path, fail, message):
    page.set_viewport_size(PHONE)
    page.goto(f"{server.url}/#user=3")
    page.locator(".goal").scroll_into_view_if_needed()
    page.route(f"**/v1/{path}", fail, times=1)
    page.evaluate("location.hash = 'user=4'")
    expect(page.locator("#error")).to_contain_text(message)
    expect(page.locator("#error")).to_be_in_viewport(ratio=1)
    expect(page.locator("#list")).to_have_text("Not loaded.")
    expect(page.locator("#why")).to_be_hidden()
    page.get_by_role("button", name="Try again").click()
    expect_list(page, model.recommend(["4"]))
    expect(page.locator("#error")).to_be_hidden()


def test_an_unknown_id_is_called_unknown(page, server):
    assert server.get("users", q="00")["users"][0] == "007"
    page.goto(server.url)
    enter(page, "#search", "00")
    expect(page.locator("#who")).to_have_text("Unknown user 00")
    expect(page.locator("#offer-title")).to_have_text("Recommended for a new visitor")
    expect(page.locator(".user")).to_have_text("New visitor")
    page.goto(f"{server.url}/#mode=item&item=nothing")
    expect(page.locator("#who")).to_have_text("Unknown item nothing")
    expect(page.locator("#list .name")).to_have_count(0)


def test_choosing_a_user_again_shows_new_events_with_their_types_and_dates(page, shop):
    shop.post("events", events=[{"user": "shopper", "item": "5", "time": "2024-02-29T12:00"}])
    page.goto(f"{shop.url}/#user=shopper")
    expect(page.locator("#history .figure")).to_have_text(["2024-02-29"])
    now = datetime.now(UTC)
    events = [("6", "cart", "2024-03-01"), ("6", "view", "2024-03-02"), ("7", "view", str(now))]
    shop.post(
        "events",
        events=[{"user": "shopper", "item": i, "type": t, "time": d} for i, t, d in events],
    )
    enter(page, "#search", "shopper")
    expect(page.locator("#history .figure")).to_have_text(
        ["viewed", str(now.date()), "in cart", "2024-03-02", "2024-02-29"]
    )


def test_a_long_history_can_be_read_to_its_end(page, shop, groceries):
    page.goto(f"{shop.url}/#user=1")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#history .name")).to_have_count(len(groceries.history("1")))


def test_search_ignores_accents_and_word_order_and_covers_categories(page, shop):
    page.goto(f"{shop.url}/#mode=item")
    for query, name in [
        ("les miserables", FILMS[0]),
        ("The Matrix", FILMS[2]),
        ("star wars empire", FILMS[3]),
        ("tinned 4321", "KIND 4321 OF TINNED VEGETABLES · 4321"),
    ]:
        page.locator("#search").fill(query)
        expect(page.locator("#search-matches .name").first).to_have_text(name)


def test_one_of_9000_categories_is_picked(page, shop):
    page.goto(f"{shop.url}/#user=2")
    page.locator("#categories").click()
    expect(page.locator("#categories-matches li")).to_have_count(8)
    expect(page.locator("#categories-matches li").first).to_have_text("GROCERY9,000 items")
    enter(page, "#categories", "vegetables 899")
    expect(page.locator("#list .name")).to_have_text(["KIND 899 OF TINNED VEGETABLES · 899"])
    page.get_by_role("button", name="Remove KIND 899").click()
    expect(page.locator("#list .name")).to_have_count(10)


@pytest.mark.parametrize("size", [PHONE, {"width": 1100, "height": 800}])
def test_no_name_is_cut_and_a_tap_tells_the_rest(browser, shop, size):
    with browser.new_page(viewport=size, has_touch=True) as page:
        page.goto(f"{shop.url}/#mode=basket&basket=8005&basket=8006&basket=7")
        names = [*FILMS[4:], "KIND 7 OF TINNED VEGETABLES · 7"]
        expect(page.locator("#history .name")).to_have_text(names)
        expect(page.locator(".step .name").first).to_have_text(names[2])
        cut = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.textContent)"
        assert page.locator(".name, .tag, html").evaluate_all(cut) == []
        page.locator("#history .name").last.tap()
        expect(page.locator("#tooltip")).to_contain_text("VEGETABLES, GROCERY")


def test_results_show_a_sites_lists_and_the_trial_but_no_list_of_the_explorer(page, shop):
    for view in ("user=2&calibration=0.5", "user=2&place=trending", "mode=item&item=7"):
        page.goto(f"{shop.url}/#{view}")
        expect(page.locator("#list:not([inert]) .name")).to_have_count(10)
    page.get_by_text("Results", exact=True).click()
    expect(page.locator("#totals")).to_contain_text("No lists were served")
    expect(page.locator("#trial")).to_contain_text("Running trial of other.qw")
    assert shop.get("results")["trial"]["users"] == {"champion": 0, "challenger": 0}

    served, _ = (shop.about("2", "recommendations") for _ in range(2))
    click = {"item": served["items"][0]["item"], "type": "view", "recommendation": served["id"]}
    shop.post("events", events=[{"user": "2", **click}])
    page.get_by_role("button", name="Refresh").click()
    row = [
        "recommendations",
        served["model"],
        "2",
        "1",
        re.compile("^50.0% "),
        "0",
        re.compile("^0"),
    ]
    expect(page.locator("#totals td")).to_have_text(row)
    expect(page.locator("#daily tbody tr")).to_have_count(1)
    expect(page.locator("#trial b")).to_have_text(["too early"] * 2)
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_it_fits_a_phone(page, server, model):
    page.set_viewport_size(PHONE)
    page.goto(f"{server.url}/#user=3")
    page.locator("#list label").nth(2).click()
    expect(page.locator(".goal .name")).to_have_text(model.recommend(["3"])["title"][2])
    expect(page.locator("#why-title")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    frame = page.locator("#graph").bounding_box()
    assert page.evaluate("document.querySelector('#edges').getBBox().height") < frame["height"]


def test_print_has_the_list_and_its_ribbons_but_no_buttons(page, server):
    page.goto(f"{server.url}/#user=3")
    expect(page.locator(".goal")).to_be_visible()
    page.emulate_media(media="print")
    expect(page.locator("#list .name").last).to_be_visible()
    expect(page.locator("#copy")).to_be_hidden()
    page.wait_for_function("() => document.querySelector('#edges').getBBox().width < 1050")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 1


def test_it_asks_for_the_key(page, locked):
    page.goto(locked.url)
    page.get_by_label("API key", exact=True).fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("not accepted")).to_be_visible()
    page.get_by_label("API key", exact=True).fill(locked.headers["Authorization"].split()[1])
    page.keyboard.press("Enter")
    expect(page.locator("#list label")).to_have_count(10)
    expect(page.locator("#curl")).to_contain_text("Bearer $QUADWALK_API_KEY")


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


def test_a_code_does_not_name_an_item_and_posted_items_are_found(open_site, tables):
    number = pl.int_range(pl.len())
    items = tables[1].select("item", maker_id=number // 2, aisle=pl.format("Aisle {}", number % 9))
    data = qw.read(
        tables[0], items.with_columns(shop=pl.lit("Food")), categories="shop,maker_id,aisle"
    )
    site = open_site(qw.fit(data, "popular"))
    (item,) = site.get("attributes", item=items["item"][0])["items"]
    assert item["categories"] == ["Aisle 0", "Food", "maker_id 0"]
    assert site.get("categories", q="creme")["categories"] == []
    site.post("items", items=[{"item": "new", "title": "Søren's ÉCLAIR", "categories": ["Crème"]}])
    assert site.get("categories", q="creme")["categories"] == [{"category": "Crème", "items": 1}]
    assert [row["item"] for row in site.get("items", q="eclair sorens")["items"]] == ["new"]
