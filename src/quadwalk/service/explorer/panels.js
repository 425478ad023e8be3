// The history, the category mix and the list.

import { $, element, nameOf, percent, span } from "./dom.js";

const HISTORY_ROWS = 300;
const MIX_ROWS = 7;

function tags(categories, colourOf) {
  const tag = (name) => element("span", { className: "tag", colour: colourOf(name) }, name);
  return span("tags", ...categories.slice(0, 2).map(tag));
}

const name = (item) => element("span", { className: "name", title: nameOf(item) }, nameOf(item));
const note = (text) => element("li", { className: "note" }, text);

export function showHistory(items, colourOf, remove) {
  const row = (item) => {
    const deed = item.rating === null ? (item.seen ? "" : "viewed") : `★ ${item.rating}`;
    const removal = { ariaLabel: `Remove ${nameOf(item)}`, onclick: () => remove(item.item) };
    const last = remove ? element("button", removal, "×") : span("figure", deed);
    return element("li", {}, name(item), tags(item.categories, colourOf), last);
  };
  const rows = items.slice(0, HISTORY_ROWS).map(row);
  if (items.length > rows.length) rows.push(note(`and ${items.length - rows.length} older`));
  if (!items.length) rows.push(note(remove ? "Search above to add items." : "No history."));
  $("#history").replaceChildren(...rows);
  $("#past-title").textContent = remove ? "Basket" : "History";
  const order = items[0]?.time === null ? "" : ", newest first";
  $("#past-note").textContent = items.length > 1 ? `${items.length} items${order}` : "";
}

export function showList(items, colourOf, choose) {
  const row = (item) => {
    const choice = { type: "radio", name: "chosen", value: item.item };
    const radio = element("input", { ...choice, onchange: () => choose(item.item) });
    radio.onclick = ({ detail }) => detail && $("#why").scrollIntoView({ block: "nearest" });
    const fallback = item.source === "popular" && span("note", "popular");
    const cells = [span("rank", `${item.rank}`), name(item), fallback];
    return element("li", {}, element("label", {}, radio, ...cells, tags(item.categories, colourOf)));
  };
  $("#list").replaceChildren(...(items.length ? items.map(row) : [note("Nothing is left.")]));
}

export function markChosen(chosen) {
  for (const radio of document.getElementsByName("chosen")) radio.checked = radio.value === chosen;
}

// Each item splits one vote among its categories.
function mixOf(items) {
  const mix = new Map(), voters = items.filter((item) => item.categories.length);
  for (const { categories } of voters) {
    for (const category of categories) {
      mix.set(category, (mix.get(category) ?? 0) + 1 / categories.length / voters.length);
    }
  }
  return mix;
}

export function showMix(profile, items, colourOf) {
  const listed = mixOf(items), own = new Map(profile.map((row) => [row.category, row.share]));
  const names = [...(own.size ? own : listed).keys()].slice(0, MIX_ROWS);
  const rest = (mix) => [...mix].reduce((sum, [n, share]) => sum + !names.includes(n) * share, 0);
  const shares = names.map((n) => [n, own.get(n) ?? 0, listed.get(n) ?? 0, colourOf(n)]);
  if (rest(own) + rest(listed)) shares.push(["Others", rest(own), rest(listed), colourOf(null)]);
  const longest = Math.max(0.3, ...shares.flatMap((row) => row.slice(1, 3)));

  // Rows are reused, so that the bars glide as the dial moves.
  const rows = $("#mix");
  while (rows.children.length > shares.length) rows.lastChild.remove();
  while (rows.children.length < shares.length) {
    const bars = span("bars", span("bar faint"), span("bar"));
    rows.append(element("li", {}, span("name"), bars, span("figure was"), span("figure")));
  }
  shares.forEach(([label, inProfile, inList, colour], place) => {
    const [title, bars, was, is] = rows.children[place].children;
    rows.children[place].style.setProperty("--colour", colour);
    title.textContent = title.title = label;
    bars.firstChild.style.width = `${(100 * inProfile) / longest}%`;
    bars.lastChild.style.width = `${(100 * inList) / longest}%`;
    [was.textContent, is.textContent] = [inProfile, inList].map(percent);
  });

  const overlap = [...own].reduce((sum, [n, share]) => sum + Math.min(share, listed.get(n) ?? 0), 0);
  const idle = shares.length ? "No profile to follow yet" : "These items have no categories";
  $("#overlap").textContent = own.size ? `${percent(overlap)} in common with the profile` : idle;
  $("#calibration").disabled = !own.size;
}
