// The search box: a combobox whose matches are { label, note, value }.

import { latest } from "./api.js";
import { $, element, span } from "./dom.js";

export function attachSearch(find, choose) {
  const input = $("#search"), list = $("#matches");
  let matches = [], active = 0, searching = Promise.resolve();

  function open(isOpen) {
    list.hidden = !isOpen;
    input.ariaExpanded = String(isOpen);
    if (!isOpen) input.removeAttribute("aria-activedescendant");
  }

  function highlight(place) {
    if (!matches.length) return;
    active = (place + matches.length) % matches.length;
    [...list.children].forEach((row, at) => (row.ariaSelected = String(at === active)));
    input.setAttribute("aria-activedescendant", `match-${active}`);
  }

  function pick(match) {
    if (!match) return;
    input.value = "";
    open(false);
    choose(match.value);
  }

  const search = latest(find, (found) => {
    matches = found;
    const rows = found.map((match, place) => {
      const properties = { id: `match-${place}`, role: "option", onclick: () => pick(match) };
      return element("li", properties, span("name", match.label), span("note", match.note));
    });
    list.replaceChildren(...rows);
    if (!rows.length) list.append(element("li", { className: "note" }, "Nothing matches"));
    open(document.activeElement === input);
    highlight(0);
  });

  input.oninput = input.onclick = () => (searching = search(input.value.trim()));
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
