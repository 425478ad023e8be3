// The panel on whom or what a list is for: a user's history, a basket, or an item.

import { $, count, element, note, span } from "./dom.js";
import { facts, nameOf, tags, wholeText } from "./items.js";

const PAGE = 300; // rows added at a time
const TYPES = { cart: "in cart", view: "viewed" };

export const actionOf = ({ rating, type }) =>
  rating === null ? TYPES[type] : `★ ${+rating.toPrecision(6)}`;

function dateOf(seconds) {
  const date = new Date(1000 * seconds);
  return seconds === null || isNaN(date) ? "" : date.toISOString().slice(0, 10);
}

function row(item, colourOf, ...cells) {
  const text = span("text", span("name", nameOf(item)), tags(item, colourOf));
  return element("li", { className: "row", title: wholeText(item) }, text, ...cells);
}

export function fillPanel(title, remark, rows) {
  $("#past-title").textContent = title;
  $("#past-note").textContent = remark;
  $("#history").replaceChildren(...rows);
}

export function showHistory({ history, isKnown, colourOf }) {
  const figure = (text) => text && span("figure", text);
  function page(start) {
    const end = start + PAGE,
      left = history.length - end;
    const rows = history
      .slice(start, end)
      .map((item) => row(item, colourOf, figure(actionOf(item)), figure(dateOf(item.time))));
    const more = element(
      "li",
      {},
      element(
        "button",
        { onclick: () => more.replaceWith(...page(end)) },
        `Show more (${left} left)`,
      ),
    );
    return left > 0 ? [...rows, more] : rows;
  }
  const none = isKnown
    ? "No history."
    : "The model knows nothing of this id. The list is what any new visitor gets.";
  const order = history.length > 1 && history[0].time !== null ? ", newest first" : "";
  fillPanel(
    "History",
    count(history.length, "item") + order,
    history.length ? page(0) : [note(none)],
  );
}

// Half stars where the scale has them, and at most eleven steps.
function ratingsOn([low, high]) {
  const step = high - low > 10 ? (high - low) / 10 : low % 1 || high % 1 ? 0.5 : 1;
  return Array.from(
    { length: Math.floor((high - low) / step) + 1 },
    (_, n) => `${high - n * step}`,
  );
}

// `basket` is a list of { item, action }, and `change` takes the next one.
export function showBasket(basket, { described, colourOf }, scale, change) {
  const ratings = scale ? ratingsOn(scale).map((rating) => [rating, `★ ${rating}`]) : [];
  const actions = [["", scale ? "unrated" : "bought"], ...ratings, ...Object.entries(TYPES)];
  const rows = basket.map((entry, place) => {
    const item = described.get(entry.item) ?? {
      item: entry.item,
      title: `Unknown item ${entry.item}`,
      categories: [],
    };
    const options = actions.map(
      ([value, label]) => new Option(label, value, false, value === entry.action),
    );
    const rate = ({ target }) => change(basket.with(place, { ...entry, action: target.value }));
    const remove = () => {
      $("#history").focus();
      change(basket.toSpliced(place, 1));
    };
    return row(
      item,
      colourOf,
      element(
        "select",
        { id: `action-${place}`, ariaLabel: `Rate ${nameOf(item)}`, onchange: rate },
        ...options,
      ),
      element(
        "button",
        { className: "remove", ariaLabel: `Remove ${nameOf(item)}`, onclick: remove },
        "×",
      ),
    );
  });
  const focused = document.activeElement.id;
  fillPanel(
    "Basket",
    count(rows.length, "item"),
    rows.length ? rows : [note("Search above to add items.")],
  );
  document.getElementById(focused)?.focus();
}

export function showItem(item) {
  if (!item) return fillPanel("Item", "", [note("Search above for an item.")]);
  const attributes = Object.entries(item.attributes).map(([name, value]) =>
    facts({ [name]: value }),
  );
  const lines = [nameOf(item), item.categories.join(", "), ...attributes].filter(Boolean);
  fillPanel(
    "Item",
    `id ${item.item}`,
    lines.map((line) => element("li", { className: "row" }, line)),
  );
}
