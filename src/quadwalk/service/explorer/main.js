// Shows the view in the address: its subject, then their list, then one item's explanation.
// What belongs to another subject is cleared before anything is fetched.

import { basketChanges, basketOf, modeOf, readView, writeView } from "./address.js";
import { get, latest, post, showError } from "./api.js";
import { $, colouring, count, note } from "./dom.js";
import { showGraph } from "./graph.js";
import { fillPanel, showBasket, showHistory, showItem } from "./history.js";
import { describe, nameOf } from "./items.js";
import { fillList, markChosen, showAudience, showList } from "./list.js";
import { showMix } from "./mix.js";
import { PICKED, bodyOf, curlOf, placeOf, subjectOf } from "./requests.js";
import { showResults } from "./results.js";
import { attachRules, markInvalid, showAttributeNames, showPicked, showRules } from "./rules.js";
import { attachSearch, findItems, findUsers } from "./search.js";

const PROMPTS = {
  user: "Find a user by id",
  basket: "Add an item by title or category",
  item: "Find an item by title or category",
};

// What is on the page. A subject and a list have the `key` of the request that they answer.
let model = null,
  subject = null,
  list = null;

const show = latest(async (fresh) => {
  const mode = modeOf(readView());
  showError(null);
  $(`#modes [value=${mode}]`).checked = true;
  $("#results").hidden = mode !== "results";
  $("#lists").hidden = $("#finder").hidden = mode === "results";
  $("#search").placeholder = $("#search").ariaLabel = PROMPTS[mode] ?? "";
  document.body.dataset.mode = mode;
  if (!model) await loadModel(fresh);
  if (mode === "results") return loadResults(fresh);
  if (mode === "user" && !readView().get("user")) {
    writeView({ user: (await fresh(get("users", { k: 1 }))).users[0] }, { isSmall: true });
  }

  const view = readView();
  showRules(view);
  showAttributeNames(
    placeOf(view).route === "audience" ? model.user_attributes : model.item_attributes,
  );
  $("#why").ariaBusy = "true";
  try {
    await loadSubject(fresh, view);
    await loadList(fresh, view);
    await loadExplanation(fresh, view);
  } catch (error) {
    if (error) showFailure(error); // an overtaken run has no error, and leaves the page to the next
    throw error;
  }
  $("#why").ariaBusy = "false";
});

function change(changes, options) {
  writeView(changes, options);
  show();
}

function clearList(text) {
  list = null;
  $("#list").inert = false;
  $("#why").hidden = true;
  fillList("", [note(text)]);
  showMix(subject?.profile ?? [], [], subject?.colourOf ?? colouring([]), false);
}

function showFailure(error) {
  $("#why").hidden = true;
  markInvalid(error.field);
  if (!subject) fillPanel("", "", [note("Not loaded.")]);
  if (!list) clearList(error.field ? error.message : "Not loaded.");
}

async function loadModel(fresh) {
  const [info, { categories }] = await fresh(
    Promise.all([get("model"), get("categories", { k: 1 })]),
  );
  model = info;
  $("#model").textContent = [
    info.method,
    count(info.users, "user"),
    count(info.items, "item"),
  ].join(" · ");
  $("#balance").hidden = $("#categories").disabled = !categories.length;
}

async function loadResults(fresh) {
  const days = ($("#days").value = readView().get("days") ?? "30");
  $("#tables").replaceChildren();
  showResults(await fresh(get("results", { days })));
}

async function loadSubject(fresh, view) {
  const mode = modeOf(view),
    who = subjectOf(view),
    key = JSON.stringify([mode, who]);
  if (subject?.key === key) return;
  const isSameBasket = mode === "basket" && subject?.mode === mode;
  subject = null;
  $("#who").textContent = {
    user: who.user ? `User ${who.user}` : "A new visitor",
    basket: "A visitor's basket",
    item: "An item",
  }[mode];
  $("#offer-title").textContent = $("#curl").textContent = "";
  if (!isSameBasket) fillPanel("", "", [note("Loading…")]);
  clearList("Loading…");

  const ids = (who.history ?? []).map((event) => event.item ?? event);
  const [{ items, known }, { categories }, described] = await fresh(
    Promise.all([post("history", who), post("profile", who), describe(ids)]),
  );
  const item = described.get(ids[0]),
    isUnknown = mode === "user" ? who.user && !known : mode === "item" && ids.length && !item;
  const name = mode === "basket" ? "Basket" : isUnknown || !who.user ? "New visitor" : who.user;
  subject = {
    key,
    mode,
    name,
    described,
    history: items,
    isKnown: known,
    profile: categories,
    colourOf: colouring(categories),
  };
  if (isUnknown) $("#who").textContent = `Unknown ${mode} ${who.user ?? ids[0]}`;
  else if (mode === "item" && item) $("#who").textContent = nameOf(item);

  if (mode === "user") showHistory(subject);
  else if (mode === "item") showItem(item);
  else
    showBasket(basketOf(view), subject, model.rating_scale, (basket) =>
      change(basketChanges(basket)),
    );
}

async function loadList(fresh, view) {
  const place = placeOf(view),
    body = bodyOf(view),
    curl = curlOf(place.route, body);
  if (list?.key === curl) return;
  list = null;
  $("#list").inert = true;
  $("#curl").textContent = curl;
  $("#copy").textContent = "Copy";
  const whose =
    subject.mode === "user" && body.user
      ? ` for ${subject.isKnown ? `user ${body.user}` : "a new visitor"}`
      : "";
  $("#offer-title").textContent = place.label + whose;
  showPicked(view, await fresh(describe(PICKED.slice(1).flatMap((name) => view.getAll(name)))));
  if (place.hasItems && !subject.described.size)
    return clearList("Choose an item that the model knows.");
  if (place.route === "rank" && !body.candidates)
    return clearList("Add candidates to rank, under “More rules”.");

  if (place.route === "audience") {
    const answer = await fresh(post(place.route, body));
    clearList("");
    return showAudience(answer);
  }
  // A preview is not counted in live results.
  const ask = (more) => post(place.route, { ...body, preview: true, ...more });
  const [answer, plain] = await fresh(
    Promise.all([
      ask({ details: true }),
      body.calibration && ask({ calibration: 0, reasons: false }),
    ]),
  );
  const described = await fresh(describe(answer.items.map(({ item }) => item)));
  for (const entry of answer.items) {
    entry.attributes = described.get(entry.item)?.attributes;
    entry.isFromDial = plain && !plain.items.some(({ item }) => item === entry.item);
  }
  list = { key: curl, items: answer.items };
  $("#list").inert = false;
  showList(
    answer,
    body,
    subject.colourOf,
    place.isPersonal && ((chosen) => change({ chosen }, { isSmall: true })),
  );
  showMix(subject.profile, answer.items, subject.colourOf, place.isPersonal);
}

async function loadExplanation(fresh, view) {
  const entry = list?.items.find(({ item }) => item === view.get("chosen")) ?? list?.items[0];
  if (!entry || !placeOf(view).isPersonal) return void ($("#why").hidden = true);
  markChosen(entry.item);
  const { candidates, ...body } = bodyOf(view);
  const { parts } = await fresh(
    post("explanation", { only: candidates, ...body, item: entry.item }),
  );
  showGraph(entry, parts, subject);
}

function choose(value) {
  const view = readView(),
    mode = modeOf(view),
    basket = basketOf(view);
  if (mode !== "basket") {
    subject = null; // fetched again even if it is the same, as events may have been posted since
    change({ [mode]: value, chosen: null });
  } else if (!basket.some(({ item }) => item === value)) {
    change(basketChanges([...basket, { item: value, action: "" }]));
  }
}

attachSearch(
  $("#search"),
  (q) => (modeOf(readView()) === "user" ? findUsers(q) : findItems(q)),
  choose,
);
attachRules(change);
$("#modes").onchange = ({ target }) => change({ mode: target.value, place: null, chosen: null });
$("#calibration").oninput = ({ target }) =>
  change({ calibration: target.valueAsNumber }, { isSmall: true });
$("#days").onchange = ({ target }) => change({ days: target.value });
$("#refresh").onclick = onhashchange = () => show();
$("#copy").onclick = () => {
  getSelection().selectAllChildren($("#curl"));
  // The Clipboard API is missing over plain HTTP, which is what the service speaks.
  if (document.execCommand("copy")) $("#copy").textContent = "Copied";
};
show();
