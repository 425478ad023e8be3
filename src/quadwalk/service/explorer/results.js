// Live results: the trial's verdict, and lists, clicks and purchases by place and by day.

import { $, count, element, span } from "./dom.js";

const rate = (share) => `${(100 * share).toFixed(1)}%`;
const lift = (share) => (share < 0 ? "−" : "+") + rate(Math.abs(share));
const whole = (number) => number.toLocaleString("en");
const estimate = (value, interval, format) =>
  interval
    ? span("", format(value), " ", span("note", `(${interval.map(format).join(" to ")})`))
    : "–";

const COUNTS = {
  Place: (row) => row.place,
  Model: (row) => row.model,
  Lists: (row) => whole(row.lists),
  Clicks: (row) => whole(row.clicks),
  "Click rate": (row) => estimate(row.click_rate, row.click_interval, rate),
  Purchases: (row) => whole(row.purchases),
  "Purchase rate": (row) => estimate(row.purchase_rate, row.purchase_interval, rate),
};
const COMPARISON = {
  "Per user": (row) => row.measure,
  Verdict: (row) => element("b", {}, row.verdict),
  Lift: (row) => estimate(row.lift, row.interval, lift),
  Champion: (row) => row.per_user.champion.toFixed(3),
  Challenger: (row) => row.per_user.challenger.toFixed(3),
};

// `columns` gives each heading the function that makes its cells.
function table(columns, rows) {
  const cell = (row, [heading, make]) => {
    const made = element("td", {}, make(row));
    made.dataset.heading = heading; // on a phone, each cell shows its own
    return made;
  };
  const head = element(
    "tr",
    {},
    ...Object.keys(columns).map((heading) => element("th", {}, heading)),
  );
  const body = rows.map((row) =>
    element("tr", {}, ...Object.entries(columns).map((column) => cell(row, column))),
  );
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...body));
}

const panel = (id, title, remark, content) =>
  element(
    "section",
    { id, className: "panel" },
    element("h2", {}, title),
    element("p", { className: "note" }, remark),
    content,
  );

function trialPanel(trial) {
  if (!trial)
    return panel("trial", "No trial", "To compare two models, serve with --challenger OTHER.qw.");
  const { challenger, share, started, ended, users } = trial;
  const dates = `${started.slice(0, 10)}${ended ? ` to ${ended.slice(0, 10)}` : ""}`;
  const remark =
    `${ended ? "From" : "Since"} ${dates}, for ${rate(share)} of users. The challenger has served ` +
    `${count(users.challenger, "user")} and the champion ${whole(users.champion)}. ` +
    "Lift is the challenger's gain, with its 95% interval. Stopping at the first good verdict makes a false one likelier.";
  const rows = ["clicks", "purchases"].map((measure) => ({ measure, ...trial[measure] }));
  return panel(
    "trial",
    `${ended ? "Ended" : "Running"} trial of ${challenger}`,
    remark,
    table(COMPARISON, rows),
  );
}

export function showResults({ results, totals, trial }) {
  const rates =
    "A rate is the share of lists with at least one, and has its 95% interval. This page's own lists are not counted.";
  const none =
    "A site's requests will show here. Its events count when they give a list's id as “recommendation”.";
  const days = results.toSorted((a, b) => b.day.localeCompare(a.day));
  const panels = totals.length
    ? [
        panel("totals", "By place", rates, table(COUNTS, totals)),
        panel(
          "daily",
          "By day",
          "The day that a list was served, in UTC.",
          table({ Day: (row) => row.day, ...COUNTS }, days),
        ),
      ]
    : [panel("totals", "No lists were served in this period", none)];
  $("#tables").replaceChildren(trialPanel(trial), ...panels);
}
