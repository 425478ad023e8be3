// Everything shown goes in as text nodes, so a title that holds markup stays text.

export const $ = (selector) => document.querySelector(selector);

export function element(tag, properties, ...children) {
  const { colour, ...rest } = properties;
  const made = Object.assign(document.createElement(tag), rest);
  if (colour) made.style.setProperty("--colour", colour);
  made.append(...children.filter(Boolean));
  return made;
}

export const span = (className, ...children) => element("span", { className }, ...children);
export const note = (text) => element("li", { className: "note" }, text);
export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;

// A touch screen has no hover, so a tap shows the same whole text.
addEventListener("pointerup", ({ target, pointerType }) => {
  const text = pointerType !== "mouse" && target.closest("[title]")?.title;
  Object.assign($("#tooltip"), { hidden: !text, textContent: text });
});
addEventListener("pointercancel", () => ($("#tooltip").hidden = true));

const PALETTE = [
  "#38bdf8",
  "#e879f9",
  "#34d399",
  "#fb923c",
  "#a78bfa",
  "#a3e635",
  "#facc15",
  "#2dd4bf",
  "#6b8cff",
  "#f9a8d4",
];
export const NEUTRAL = "#94a3b8";

// The profile's largest categories get the colours, the same in every panel.
export function colouring(profile) {
  const colours = new Map(profile.map(({ category }, place) => [category, PALETTE[place]]));
  return (category) => colours.get(category) ?? NEUTRAL;
}
