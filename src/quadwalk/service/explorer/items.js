// How an item is named and described. The API gives its categories most specific first.

import { get } from "./api.js";
import { element, span } from "./dom.js";

const TAGS = 2;
const LONGEST_VALUE = 120; // characters of an attribute

// An item without a title goes by its most specific category, less any "column: " before it.
export const nameOf = ({ item, title, categories }) =>
  title ?? (categories?.length ? `${categories[0].replace(/^\w+: /, "")} · ${item}` : item);

export const otherCategories = ({ title, categories }) => categories.slice(title ? 0 : 1);

export function tags(item, colourOf) {
  const tag = (name) => element("span", { className: "tag", colour: colourOf(name) }, name);
  return span(
    "tags",
    ...otherCategories(item)
      .slice(0, item.title ? TAGS : 1)
      .map(tag),
  );
}

export function facts(attributes = {}, isWanted = () => true) {
  const short = (value) =>
    typeof value === "number" && value % 1
      ? +value.toPrecision(Math.abs(value) < 1 ? 3 : 7)
      : value;
  return Object.entries(attributes)
    .filter(([name, value]) => value !== null && isWanted(name))
    .map(([name, value]) => `${name} ${`${short(value)}`.slice(0, LONGEST_VALUE)}`)
    .join(" · ");
}

export const wholeText = (item) =>
  [
    nameOf(item),
    item.title && `id ${item.item}`,
    item.categories.join(", "),
    facts(item.attributes),
  ]
    .filter(Boolean)
    .join("\n");

// The known ones of these items with their attributes, by id.
export async function describe(ids) {
  const { items } = ids.length
    ? await get(
        "attributes",
        ids.map((id) => ["item", id]),
      )
    : { items: [] };
  return new Map(items.map((item) => [item.item, item]));
}
