// One recommendation's path: categories, the user, items, categories.

import { $, NEUTRAL, element, percent, span } from "./dom.js";
import { actionOf } from "./history.js";
import { facts, nameOf } from "./items.js";
import { GLOSSARY, stepsOf, unitsOf } from "./parts.js";
import { drawEdges } from "./ribbons.js";

const CATEGORIES = 5; // on either side
const AGAINST = "#fb7185",
  OWN = "#a5b4fc";
const GROUPS = { items: "their items", categories: "categories", signals: "other signals" };
const DIAL =
  "The dial brought it in for its categories. Its score alone would not put it in this list.";

function node(className, colour, label, note, figure) {
  const cells = [span("name", label), note && span("note", note), figure && span("figure", figure)];
  const title = [label, note].filter(Boolean).join(": ");
  return element("li", { className: `node ${className}`, colour, title }, ...cells);
}

function labelOf(step, own) {
  if (own) return nameOf(own);
  if (step.kind === "category")
    return `${step.units < 0 ? "Little taste" : "Taste"} for ${step.name}`;
  return step.title ?? step.name[0].toUpperCase() + step.name.slice(1);
}

export function showGraph(item, parts, { name, profile, history, colourOf }) {
  const { steps, signed } = stepsOf(parts);
  const whole = steps.reduce((sum, step) => sum + Math.abs(step.contribution), 0);
  const weightOf = (step) => (step ? Math.abs(step.contribution) / whole : 0);

  const user = node("user", "#fff", name);
  const goal = node("goal", null, nameOf(item), `No. ${item.rank} in the list`);
  const tastes = profile.slice(0, CATEGORIES).map(({ category, share }) => {
    const colour = colourOf(category);
    return {
      from: node("kind", colour, category, "", percent(share)),
      to: user,
      weight: share,
      colour,
    };
  });

  function colourOfStep(step, own) {
    if (step.units < 0) return AGAINST;
    if (step.kind === "category") return colourOf(step.name);
    const leading = own && profile.find(({ category }) => own.categories.includes(category));
    return leading ? colourOf(leading.category) : step.group === "items" ? OWN : NEUTRAL;
  }
  const paths = steps.flatMap((step) => {
    const own = step.kind === "item" && history.find((row) => row.item === step.name);
    const colour = colourOfStep(step, own),
      weight = weightOf(step);
    const detail = own && !own.seen ? actionOf(own) : step.detail;
    const box = node(`step ${step.group}`, colour, labelOf(step, own), detail, signed(step.units));
    const onward = { from: box, to: goal, weight, colour, isAgainst: step.units < 0 };
    box.style.setProperty("--weight", weight);
    return step.group === "signals" ? [onward] : [{ ...onward, from: user, to: box }, onward];
  });

  const kinds = item.categories.slice(0, CATEGORIES).map((category) => {
    const step = steps.find(({ kind, name }) => kind === "category" && name === category);
    const colour = colourOf(category);
    return { from: goal, to: node("kind", colour, category), weight: weightOf(step), colour };
  });

  $("#why").hidden = false;
  $("#tastes ul").replaceChildren(...tastes.map((edge) => edge.from));
  $("#walker ul").replaceChildren(user);
  $("#steps ul").replaceChildren(...paths.filter((e) => e.to === goal).map((edge) => edge.from));
  $("#goal").replaceChildren(goal);
  $("#kinds ul").replaceChildren(...kinds.map((edge) => edge.to));
  showWords(item, steps, signed);
  drawEdges([tastes, paths, kinds]);
}

function showWords(item, steps, signed) {
  const bold = (text) => element("b", {}, text);
  const terms = Object.entries(GROUPS).flatMap(([group, label]) => {
    const members = steps.filter((step) => step.group === group);
    return members.length ? [span("term", `${label} `, bold(signed(unitsOf(members))))] : [];
  });
  const entries = steps
    .filter(({ kind }) => kind in GLOSSARY)
    .map((step) => [labelOf(step), GLOSSARY[step.kind]]);
  if (item.isFromDial) entries.unshift(["Calibration", DIAL]);
  $("#why-title").replaceChildren("Why ", bold(nameOf(item)), "?");
  $("#sum").replaceChildren(...terms, span("term whole", "score ", bold(signed(unitsOf(steps)))));
  $("#facts").textContent = [`“${item.reason}”`, facts(item.attributes)]
    .filter(Boolean)
    .join(" · ");
  $("#glossary").replaceChildren(
    ...entries.map(([term, meaning]) => element("li", {}, bold(term), ` ${meaning}`)),
  );
}
