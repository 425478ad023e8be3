// The choice of place and the form of rules. Each field has the name of its rule in the API.

import { readView } from "./address.js";
import { $, element, span } from "./dom.js";
import { nameOf } from "./items.js";
import { PICKED, placeOf, placesOf, rulesOf } from "./requests.js";
import { attachSearch, findCategories, findItems } from "./search.js";

const fields = [...$("#rules").elements];
let shown = new URLSearchParams();

export function attachRules(change) {
  for (const name of PICKED) {
    const add = (value) => change({ [name]: [...new Set([...readView().getAll(name), value])] });
    attachSearch($(`#${name}`), name === "categories" ? findCategories : findItems, add);
    $(`#${name} ~ .chips`).onclick = ({ target }) => {
      if (target.matches("button"))
        change({
          [name]: readView()
            .getAll(name)
            .filter((v) => v !== target.value),
        });
    };
  }
  $("#rules").onchange = ({ target }) =>
    target.name && change({ [target.name]: target.value.trim() });
  $("#places").onchange = ({ target }) => change({ place: target.value, chosen: null });
}

export function showRules(view) {
  const places = placesOf(view),
    place = placeOf(view),
    rules = rulesOf(view);
  const tab = ({ route, label }) =>
    element("label", {}, element("input", { type: "radio", name: "place", value: route }), label);
  // Tabs that stay are not rebuilt, so that they keep the keyboard's focus.
  if ($("#places").textContent !== places.map(({ label }) => label).join("")) {
    $("#places").replaceChildren(...places.map(tab));
  }
  $(`#places [value=${place.route}]`).checked = true;

  for (const field of fields) {
    field.closest(".field").hidden = !rules.includes(field.id);
    field.ariaInvalid = null;
    if (field.name && view.get(field.name) !== shown.get(field.name))
      field.value = view.get(field.name) ?? "";
    const isNeeded = view.has(field.id) || field.id === "candidates";
    if (isNeeded && rules.includes(field.id) && $("#more").contains(field)) $("#more").open = true;
  }
  const calibration = rules.includes("calibration") ? Number(view.get("calibration")) : 0;
  $("#calibration").value = calibration;
  $("#pull").value = calibration.toFixed(2);
  shown = view;
}

// `described` gives the picked items their titles.
export function showPicked(view, described) {
  for (const name of PICKED) {
    const chip = (value) => {
      const item = name !== "categories" && described.get(value),
        label = item ? nameOf(item) : value;
      const remove = element(
        "button",
        { type: "button", value, ariaLabel: `Remove ${label}` },
        "×",
      );
      return element("li", {}, span("name", label), remove);
    };
    $(`#${name} ~ .chips`).replaceChildren(...view.getAll(name).map(chip));
  }
}

export function showAttributeNames(names) {
  $("#names").textContent = `Expressions can use: ${names.join(", ")}`;
}

export function markInvalid(rule) {
  const field = fields.find(({ id }) => id === rule?.split(/[.[]/)[0]);
  if (field) field.ariaInvalid = "true";
}
