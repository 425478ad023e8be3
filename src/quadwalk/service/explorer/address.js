// The page's whole state is in its address, so that a link, a reload and Back all show the same.

export const readView = () => new URLSearchParams(location.hash.slice(1));

// Sets names to a value or a list of values; an empty one is removed. A small change, such as a
// step of the dial, replaces the browser's history entry.
export function writeView(changes, { isSmall = false } = {}) {
  const view = readView(),
    before = `${view}`;
  for (const [name, value] of Object.entries(changes)) {
    view.delete(name);
    for (const each of Array.isArray(value) ? value : value ? [value] : []) view.append(name, each);
  }
  if (`${view}` !== before) history[isSmall ? "replaceState" : "pushState"](null, "", `#${view}`);
}

export const modeOf = (view) =>
  ["basket", "item", "results"].find((mode) => mode === view.get("mode")) ?? "user";

// Each `basket` item has an `as` at the same position: a rating, a type of event, or nothing.
export function basketOf(view) {
  const actions = view.getAll("as");
  return view.getAll("basket").map((item, place) => ({ item, action: actions[place] ?? "" }));
}

export const basketChanges = (basket) => ({
  basket: basket.map(({ item }) => item),
  as: basket.some(({ action }) => action) && basket.map(({ action }) => action),
});
