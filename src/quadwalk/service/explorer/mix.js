// The list's category mix beside the profile's.

import { $, element, percent, span } from "./dom.js";

const MIX_ROWS = 7;

// Each item splits one vote among its categories.
function mixOf(items) {
  const mix = new Map(),
    voters = items.filter((item) => item.categories.length);
  for (const { categories } of voters) {
    for (const category of categories) {
      mix.set(category, (mix.get(category) ?? 0) + 1 / categories.length / voters.length);
    }
  }
  return mix;
}

export function showMix(profile, items, colourOf, hasDial) {
  const listed = mixOf(items),
    own = new Map(profile.map((row) => [row.category, row.share]));
  const largest = [...(own.size ? own : listed)].sort((a, b) => b[1] - a[1]);
  const names = largest.slice(0, MIX_ROWS).map(([name]) => name);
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

  const overlap = [...own].reduce(
    (sum, [n, share]) => sum + Math.min(share, listed.get(n) ?? 0),
    0,
  );
  $("#overlap").textContent = own.size && items.length ? `${percent(overlap)} in common` : "";
  $("#calibration").disabled = !(own.size && hasDial);
}
