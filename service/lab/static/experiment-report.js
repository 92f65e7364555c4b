// The report of one online experiment, with a chart of its interval as the searches accumulate.

import { Chart, computeTicks } from "./chart.js";
import { createElement, createIsolatedText, createMetricList, createTable } from "./dom.js";
import { formatInterval, formatNumber, formatSigned, formatTime } from "./format.js";

const HEADERS_BY_METHOD = {
  interleave: ["Profile", "Searches won", "Clients won", "Share of wins"],
  split: ["Profile", "Searches", "Clients", "Reciprocal rank"],
};
// The first intervals span -1 to 1, and would flatten the rest if they set the scale.
const UNSCALED_HISTORY_FRACTION = 0.1;

function renderHistory({ history, searches, profiles, difference }) {
  const laterPoints = history.filter((point) => point.searches >= UNSCALED_HISTORY_FRACTION * searches);
  const values = [0, ...laterPoints.flatMap(({ low, high }) => [low, high])];
  const chart = new Chart({
    title: "Difference in score, with its 95% interval",
    xLabel: "searches",
    xTicks: computeTicks(0, searches, 1),
    yTicks: computeTicks(Math.min(...values), Math.max(...values), 0.001),
  });
  chart.drawBand(history, "searches");
  chart.drawHorizontalLine(0, "baseline");
  chart.drawLine(history.slice(1), "searches", "difference", "estimate");
  chart.drawPoint(searches, difference, formatSigned(difference));
  const [first, second] = profiles.map(createIsolatedText);
  const caption = createElement("figcaption", {}, "Above 0 favours ", second, ", and below 0 favours ", first, ".");
  return createElement("figure", {}, chart.element, caption);
}

function renderVerdict({ winner, searches, stopped_at: stoppedAt }) {
  if (winner) {
    const name = createElement("b", {}, createIsolatedText(winner));
    return createElement("p", { class: "verdict better" }, name, " is the winner: the interval excludes 0.");
  }
  const reason = searches ? "the interval includes 0" : "no search has taken part";
  return createElement("p", { class: "verdict inconclusive" }, `No winner${stoppedAt ? "" : " yet"}: ${reason}.`);
}

export function renderReport(report, actions) {
  const { name, method, action, started_at: startedAt, stopped_at: stoppedAt } = report;
  const period = stoppedAt ? `${formatTime(startedAt)} to ${formatTime(stoppedAt)}` : `since ${formatTime(startedAt)}`;
  const rows = report.results.map(({ profile, searches, clients, score }) => [
    createIsolatedText(profile),
    formatNumber(searches),
    formatNumber(clients),
    score.toFixed(3),
  ]);
  const metrics = [
    ["Searches", formatNumber(report.searches)],
    ["Clients", formatNumber(report.clients)],
    ["95% interval", formatInterval(report)],
  ];
  const badge = createElement(
    "span",
    { class: stoppedAt ? "badge" : "badge success" },
    stoppedAt ? "stopped" : "running",
  );
  return createElement(
    "article",
    { class: "panel experiment", tabindex: -1, "data-name": name },
    createElement(
      "div",
      {},
      createElement("h3", {}, createIsolatedText(name), badge),
      createElement("p", { class: "hint" }, `${method} · `, createIsolatedText(action), ` · ${period}`),
      renderVerdict(report),
      createMetricList(metrics),
      createTable(HEADERS_BY_METHOD[method], rows),
      createElement("div", { class: "row" }, actions),
    ),
    report.searches > 0 && renderHistory(report),
  );
}
