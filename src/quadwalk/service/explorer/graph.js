// One recommendation's path: categories, the user, items, categories.

import { $, NEUTRAL, element, nameOf, percent, span } from "./dom.js";
import { drawEdges } from "./ribbons.js";

const SHOWN = { tastes: 5, items: 4, categories: 2, signals: 2, kinds: 5 };
const AGAINST = "#fb7185";

const total = (parts) => parts.reduce((sum, part) => sum + part.contribution, 0);
const byWeight = (a, b) => Math.abs(b.contribution) - Math.abs(a.contribution);

const signed = (value, digits) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(digits);

// Decimals enough to give the largest part two figures.
function digitsFor(parts) {
  const top = Math.max(...parts.map((part) => Math.abs(part.contribution))) || 1;
  return Math.min(8, Math.max(2, 1 - Math.floor(Math.log10(top))));
}

// The largest parts of a kind, then the others as one, so that the figures still sum.
function largest(parts, count, noun) {
  const sorted = parts.toSorted(byWeight), rest = sorted.slice(count);
  if (rest.length < 2) return sorted;
  const others = { kind: rest[0].kind, title: `${rest.length} other ${noun}`, isRest: true };
  return [...sorted.slice(0, count), { ...others, contribution: total(rest) }];
}

function node(className, colour, label, note, figure) {
  const cells = [span("name", label), note && span("note", note), figure && span("figure", figure)];
  const title = [label, note].filter(Boolean).join(": ");
  return element("li", { className: `node ${className}`, colour, title }, ...cells);
}

export function showGraph({ who, item, parts, score, profile, history, colourOf }) {
  const of = (kind) => parts.filter((part) => part.kind === kind);
  const signals = parts.filter(({ kind }) => !["item", "category"].includes(kind));
  const groups = { "their items": of("item"), categories: of("category"), "other signals": signals };
  const digits = digitsFor(parts);
  const counts = (part) => Number(part.contribution.toFixed(digits)) !== 0;
  const steps = [
    ...largest(of("item"), SHOWN.items, "items"),
    ...largest(of("category"), SHOWN.categories, "categories"),
    ...largest(signals, SHOWN.signals, "signals"),
  ].filter(counts);
  const whole = steps.reduce((sum, part) => sum + Math.abs(part.contribution), 0);
  const weightOf = (part) => Math.abs(part.contribution) / (whole || 1);

  const user = node("user", "#fff", who);
  const goal = node("goal", null, nameOf(item), `No. ${item.rank} in the list`);
  const tastes = profile.slice(0, SHOWN.tastes).map(({ category, share }) => {
    const colour = colourOf(category);
    return { from: node("kind", colour, category, "", percent(share)), to: user, weight: share, colour };
  });

  const categoriesOf = new Map(history.map((row) => [row.item, row.categories]));
  const stepColour = (part) => {
    if (part.contribution < 0) return AGAINST;
    if (part.kind === "category") return colourOf(part.name);
    const own = (part.kind === "item" && categoriesOf.get(part.name)) || [];
    const leading = profile.find(({ category }) => own.includes(category));
    return leading ? colourOf(leading.category) : part.kind === "item" ? "#a5b4fc" : NEUTRAL;
  };
  const paths = steps.flatMap((part) => {
    const colour = stepColour(part), weight = weightOf(part);
    const isTaste = part.kind === "category" && !part.isRest;
    const taste = `${part.contribution < 0 ? "Little taste" : "Taste"} for ${part.name}`;
    const label = isTaste ? taste : (part.title ?? part.name);
    const isOwn = ["item", "category"].includes(part.kind);
    const style = `step ${isOwn ? part.kind : "signal"}`;
    const step = node(style, colour, label, part.detail, signed(part.contribution, digits));
    const onward = { from: step, to: goal, weight, colour, isAgainst: part.contribution < 0 };
    step.style.setProperty("--weight", weight);
    return isOwn ? [{ ...onward, from: user, to: step }, onward] : [onward];
  });

  const kinds = item.categories.slice(0, SHOWN.kinds).map((category) => {
    const part = of("category").find(({ name }) => name === category);
    const weight = part && counts(part) ? weightOf(part) : 0, colour = colourOf(category);
    const figure = weight && signed(part.contribution, digits);
    return { from: goal, to: node("kind", colour, category, part?.detail, figure), weight, colour };
  });

  $("#tastes ul").replaceChildren(...tastes.map((edge) => edge.from));
  $("#walker ul").replaceChildren(user);
  $("#steps ul").replaceChildren(...paths.filter((e) => e.to === goal).map((edge) => edge.from));
  $("#goal").replaceChildren(goal);
  $("#kinds ul").replaceChildren(...kinds.map((edge) => edge.to));
  $("#why-title").replaceChildren("Why ", element("b", {}, nameOf(item)), "?");
  const terms = Object.entries(groups).filter(([, members]) => members.some(counts));
  const figure = (value) => element("b", {}, signed(value, digits));
  $("#sum").replaceChildren(
    ...terms.map(([label, members]) => span("term", `${label} `, figure(total(members)))),
    span("term whole", "score ", figure(score)),
  );

  drawEdges([tastes, paths, kinds]);
}

export function clearGraph() {
  for (const part of document.querySelectorAll("#graph ul, #why-title, #sum")) part.replaceChildren();
  drawEdges([]);
}
