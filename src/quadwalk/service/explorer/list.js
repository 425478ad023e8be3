// The panel with the list: of items, or of an audience's users.

import { $, element, note, span } from "./dom.js";
import { facts, nameOf, tags, wholeText } from "./items.js";

export function fillList(remark, rows) {
  $("#offer-note").textContent = remark;
  $("#list").replaceChildren(...(rows.length ? rows : [note("Nothing passes these rules.")]));
}

const link = (view, text) =>
  element("a", { className: "name", href: `#${new URLSearchParams(view)}` }, text);

// With `choose`, rows are chosen to be explained. Without it, they give their reasons.
export function showList({ items, model }, body, colourOf, choose) {
  const expressions = [body.where, body.boost, body.at_most].join(" ").toLowerCase();
  const row = (item) => {
    const remarks = [
      choose ? item.source === "popular" && "popular" : item.reason,
      item.isFromDial && "brought in by the dial",
      facts(item.attributes, (name) => expressions.includes(name.toLowerCase())),
    ].filter(Boolean);
    const name = choose
      ? span("name", nameOf(item))
      : link({ mode: "item", item: item.item }, nameOf(item));
    const text = span(
      "text",
      name,
      tags(item, colourOf),
      remarks.length && span("note", remarks.join(" · ")),
    );
    const cells = [span("rank", `${item.rank}`), text],
      properties = { className: "row", title: wholeText(item) };
    if (!choose) return element("li", properties, ...cells);
    const radio = element("input", {
      type: "radio",
      name: "chosen",
      value: item.item,
      onchange: () => choose(item.item),
    });
    radio.onclick = ({ detail }) => detail && $("#why").scrollIntoView({ block: "nearest" });
    return element("li", {}, element("label", properties, radio, ...cells));
  };
  const remarks = [
    model === "challenger" && "From the trial's challenger",
    choose && "Choose one to see why",
  ];
  fillList(remarks.filter(Boolean).join(" · "), items.map(row));
}

export function showAudience({ users }) {
  const row = ({ rank, user, reason }) => {
    const text = span("text", link({ user }, `User ${user}`), span("note", reason));
    return element("li", { className: "row" }, span("rank", `${rank}`), text);
  };
  fillList("Likeliest first", users.map(row));
}

export function markChosen(chosen) {
  for (const radio of document.getElementsByName("chosen")) radio.checked = radio.value === chosen;
}
