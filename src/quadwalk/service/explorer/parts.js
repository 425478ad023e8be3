// An explanation's parts as the graph shows them: few, in words, and rounded so that they add up.

const SHOWN = { items: 4, categories: 2, signals: 4 };

// By a part's kind.
export const GLOSSARY = {
  baseline: "The score of a typical candidate, before anything speaks for this item.",
  "long walks": "Indirect paths from the whole history, which no single item accounts for.",
  "similar users": "Users with a history like this one had it.",
  "similar sessions": "Visits like the latest one went on to it.",
  popularity: "How many users have it, whoever asks.",
  recency: "How much it has been in demand lately.",
  "mean rating": "How well everyone rates it.",
  "predicted rating": "The rating that this user is likely to give it.",
  viewing: "Its link to the items on the current page.",
  attribute: "Users who share this attribute had it.",
  boost: "What the boost rule added or took away.",
};

const total = (parts) => parts.reduce((sum, part) => sum + part.contribution, 0);

// The largest parts of a group, then the others as one.
function largest(parts, group) {
  const sorted = parts.toSorted((a, b) => Math.abs(b.contribution) - Math.abs(a.contribution));
  const rest = sorted.slice(SHOWN[group]);
  const others = {
    kind: "others",
    title: `${rest.length} other ${group}`,
    contribution: total(rest),
  };
  const kept = rest.length < 2 ? sorted : [...sorted.slice(0, SHOWN[group]), others];
  return kept.map((part) => ({ ...part, group }));
}

// Each step has its `group`, and its contribution in whole `units` of the last decimal shown.
export function stepsOf(parts) {
  const groupOf = ({ kind }) => ({ item: "items", category: "categories" })[kind] ?? "signals";
  const steps = Object.keys(SHOWN).flatMap((group) =>
    largest(
      parts.filter((part) => groupOf(part) === group),
      group,
    ),
  );
  const top = Math.max(0, ...steps.map((step) => Math.abs(step.contribution))) || 1;
  const digits = Math.min(8, Math.max(2, 2 - Math.floor(Math.log10(top)))); // three figures for the largest

  // The largest remainder method: round down, then hand out what the sum lacks.
  const exact = (step) => step.contribution * 10 ** digits;
  for (const step of steps) step.units = Math.floor(exact(step));
  const lacking = Math.round(total(steps) * 10 ** digits) - unitsOf(steps);
  const byRemainder = steps.toSorted((a, b) => exact(b) - b.units - (exact(a) - a.units));
  for (const step of byRemainder.slice(0, lacking)) step.units += 1;

  const signed = (units) =>
    (units < 0 ? "−" : "+") + (Math.abs(units) / 10 ** digits).toFixed(digits);
  return { steps: steps.filter((step) => step.units), signed };
}

export const unitsOf = (steps) => steps.reduce((sum, step) => sum + step.units, 0);
