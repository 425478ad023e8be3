// The API request that a view stands for, and its curl line.

import { basketOf, modeOf } from "./address.js";

const SHARED = ["where", "boost", "params", "at_most", "owned", "k", "offset"];
const ON_ITEMS = [...SHARED, "categories", "only", "exclude", "viewing", "attributes", "viewer"];
const PERSONAL = [...ON_ITEMS, "calibration"];

// By route. A place with `items` is about the item or the basket's items, and not about a person.
const PLACES = {
  recommendations: {
    label: "Recommended",
    modes: ["user", "basket"],
    rules: PERSONAL,
    isPersonal: true,
  },
  similar: { label: "Similar", modes: ["basket", "item"], rules: ON_ITEMS, hasItems: true },
  together: {
    label: "Bought together",
    modes: ["basket", "item"],
    rules: ON_ITEMS,
    hasItems: true,
  },
  trending: { label: "Trending", modes: ["user", "basket"], rules: ON_ITEMS },
  rank: {
    label: "Ranked",
    modes: ["user", "basket"],
    rules: [...PERSONAL, "candidates"],
    isPersonal: true,
  },
  audience: { label: "Audience", modes: ["basket", "item"], rules: SHARED, hasItems: true },
};

export const placesOf = (view) =>
  Object.entries(PLACES)
    .map(([route, place]) => ({ route, ...place }))
    .filter(({ modes }) => modes.includes(modeOf(view)));

export const placeOf = (view) =>
  placesOf(view).find(({ route }) => route === view.get("place")) ?? placesOf(view)[0];

export const rulesOf = (view) =>
  placeOf(view).rules.filter((name) => name !== "viewer" || modeOf(view) !== "user");

export const PICKED = ["categories", "only", "exclude", "viewing", "candidates"];

function valueOf(view, name) {
  const text = view.get(name);
  if (PICKED.includes(name)) return view.getAll(name);
  if (["k", "offset", "calibration"].includes(name)) return Number(text);
  if (!["params", "at_most", "attributes"].includes(name)) return text;
  // The API reads NAME=VALUE pairs, or one JSON object.
  return text.startsWith("{") ? [text] : text.split(/\s*,\s*(?=[^,=]+=)/);
}

function eventOf({ item, action }) {
  if (!action) return item;
  return isNaN(action) ? { item, type: action } : { item, rating: Number(action) };
}

// Whose history the page shows. An item is shown as a history of one.
export function subjectOf(view) {
  if (modeOf(view) === "user") return view.get("user") ? { user: view.get("user") } : {};
  return { history: modeOf(view) === "item" ? view.getAll("item") : basketOf(view).map(eventOf) };
}

export function bodyOf(view) {
  const subject = subjectOf(view),
    given = rulesOf(view).filter((name) => view.get(name));
  const rules = given.map((name) => [name === "viewer" ? "user" : name, valueOf(view, name)]);
  const about = placeOf(view).hasItems
    ? { items: subject.history.map((e) => e.item ?? e) }
    : subject;
  return { ...about, ...Object.fromEntries(rules), reasons: true };
}

export function curlOf(route, body) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const key = sessionStorage.getItem("key") ? ' -H "Authorization: Bearer $QUADWALK_API_KEY"' : "";
  const url = new URL(`v1/${route}`, location.href).href;
  return `curl ${quoted(url)}${key} --json ${quoted(JSON.stringify(body))}`;
}
