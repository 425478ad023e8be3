// The page's state. Choosing someone fetches their history, then their list, then one path.

import { get, latest, post } from "./api.js";
import { $, colouring, nameOf } from "./dom.js";
import { clearGraph, showGraph } from "./graph.js";
import { markChosen, showHistory, showList, showMix } from "./panels.js";
import { attachSearch } from "./search.js";

const MATCHES = 8;
const state = { user: null, basket: [], history: [], profile: [], list: [], chosen: null };

const isBasket = () => $("#modes :checked").value === "basket";
const who = () => (isBasket() ? { history: state.basket } : { user: state.user });
const userInAddress = () => new URLSearchParams(location.hash.slice(1)).get("user");

const explain = latest(
  async (chosen) => {
    markChosen((state.chosen = chosen));
    const item = state.list.find((entry) => entry.item === chosen);
    return item && { ...(await post("explanation", { ...who(), item: chosen })), item };
  },
  (answer) => {
    const name = isBasket() ? "Basket" : (state.user ?? "Visitor");
    if (answer) showGraph({ ...state, ...answer, who: name, colourOf: colouring(state.profile) });
    else clearGraph();
  },
);

const recommend = latest(
  () => {
    const calibration = $("#calibration").valueAsNumber;
    $("#pull").value = calibration.toFixed(2);
    return post("recommendations", { ...who(), calibration, details: true });
  },
  ({ items }) => {
    const colourOf = colouring(state.profile);
    state.list = items;
    showList(items, colourOf, explain);
    showMix(state.profile, items, colourOf);
    return explain((items.find(({ item }) => item === state.chosen) ?? items[0])?.item);
  },
);

const visit = latest(
  () => {
    $("#search").placeholder = isBasket() ? "Add an item by title" : "Find a user by id";
    $("#search").ariaLabel = $("#search").placeholder;
    return Promise.all([post("history", who()), post("profile", who())]);
  },
  ([{ items }, { categories }]) => {
    Object.assign(state, { history: items, profile: categories, chosen: null });
    showHistory(items, colouring(categories), isBasket() && removeFromBasket);
    return recommend();
  },
);

function removeFromBasket(item) {
  state.basket = state.basket.filter((held) => held !== item);
  $("#history").focus();
  visit();
}

async function find(q) {
  if (isBasket()) {
    const { items } = await get("items", { q, k: MATCHES });
    return items.map((row) => ({ label: nameOf(row), note: row.categories.join(", "), value: row.item }));
  }
  const { users } = await get("users", { q, k: MATCHES });
  return users.map((user) => ({ label: user, value: user }));
}

function choose(value) {
  if (!isBasket()) location.hash = new URLSearchParams({ user: value });
  else if (!state.basket.includes(value)) {
    state.basket.push(value);
    visit();
  }
}

const start = latest(
  async () => [await get("model"), userInAddress() || (await get("users", { k: 1 })).users[0]],
  ([model, user]) => {
    const count = (number, noun) => `${number.toLocaleString("en")} ${noun}`;
    const facts = [model.method, count(model.users, "users"), count(model.items, "items")];
    $("#model").textContent = facts.join(" · ");
    state.user = user;
    $(`#modes [value=${user ? "user" : "basket"}]`).checked = true;
    return visit();
  },
);

attachSearch(find, choose);
$("#modes").onchange = () => visit();
$("#calibration").oninput = () => recommend();
onhashchange = () => start();
start();
