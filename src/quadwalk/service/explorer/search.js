// Search boxes: comboboxes whose matches are { label, note, value }.

import { get, latest } from "./api.js";
import { count, element, note, span } from "./dom.js";
import { nameOf, otherCategories } from "./items.js";

const MATCHES = 8;

export async function findItems(q) {
  const { items } = await get("items", { q, k: MATCHES });
  return items.map((row) => ({
    label: nameOf(row),
    note: otherCategories(row).join(", "),
    value: row.item,
  }));
}

export async function findCategories(q) {
  const { categories } = await get("categories", { q, k: MATCHES });
  return categories.map(({ category, items }) => ({
    label: category,
    note: count(items, "item"),
    value: category,
  }));
}

// The id as typed comes first, known or not, so that Enter never opens another user.
export async function findUsers(q) {
  const { users } = await get("users", { q, k: MATCHES });
  const typed = q && !users.includes(q) ? [{ label: q, note: "unknown user", value: q }] : [];
  return [...typed, ...users.map((user) => ({ label: user, value: user }))];
}

export function attachSearch(input, find, choose) {
  const list = element("ul", {
    id: `${input.id}-matches`,
    className: "matches",
    role: "listbox",
    tabIndex: -1,
  });
  let matches = [],
    active = 0,
    searching = Promise.resolve();

  function open(isOpen) {
    list.hidden = !isOpen;
    input.ariaExpanded = String(isOpen);
    if (!isOpen) input.removeAttribute("aria-activedescendant");
  }

  function highlight(place) {
    if (!matches.length) return;
    active = (place + matches.length) % matches.length;
    [...list.children].forEach((row, at) => (row.ariaSelected = String(at === active)));
    input.setAttribute("aria-activedescendant", list.children[active].id);
  }

  function pick(match) {
    if (!match) return;
    input.value = "";
    open(false);
    choose(match.value);
  }

  const search = latest(async (fresh) => {
    matches = []; // Enter must not pick from an earlier search if this one fails
    matches = await fresh(find(input.value.trim()));
    const rows = matches.map((match, place) => {
      const properties = { id: `${list.id}-${place}`, role: "option", onclick: () => pick(match) };
      return element("li", properties, span("name", match.label), span("note", match.note));
    });
    list.replaceChildren(...(rows.length ? rows : [note("Nothing matches")]));
    open(document.activeElement === input);
    highlight(0);
  });

  Object.assign(input, {
    role: "combobox",
    ariaAutoComplete: "list",
    autocomplete: "off",
    maxLength: 200,
  });
  input.setAttribute("aria-controls", list.id);
  input.after(list);
  open(false);
  input.oninput = input.onclick = () => (searching = search());
  input.onblur = () => open(false);
  list.onmousedown = (event) => event.preventDefault(); // keeps the focus in the box
  input.onkeydown = async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      if (list.hidden) input.oninput();
      else highlight(active + step);
    } else if (event.key === "Enter" && !event.isComposing) {
      await searching;
      if (!list.hidden) pick(matches[active]);
    } else if (event.key === "Escape") {
      open(false);
    }
  };
}
