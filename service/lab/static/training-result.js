// The result of Train: the held-out gain of each model, the ranker's features, and the queries that changed most.

import { createElement, createIsolatedText, createMetricList, createTable } from "./dom.js";
import { formatCount, formatInterval, formatRatio, formatSigned } from "./format.js";

const MAX_FEATURES = 8;

const renderDetails = (summary, headers, rows) =>
  rows.length > 0 && createElement("details", {}, createElement("summary", {}, summary), createTable(headers, rows));

export function renderTrainingResult(result) {
  const { gain, clicks } = result;
  const modelRows = [
    ["query_adapter", "Query adapter", result.adapter_gain],
    ["ranker", "Ranker", result.ranker_gain],
  ]
    .filter(([, , modelGain]) => modelGain)
    .map(([key, label, modelGain]) => [
      label,
      formatSigned(modelGain.difference),
      formatInterval(modelGain),
      result.kept.includes(key) ? "yes" : "no",
    ]);
  const featureRows = Object.entries(result.importances)
    .sort(([, first], [, second]) => second - first)
    .slice(0, MAX_FEATURES)
    .map(([name, share]) => [name, formatRatio(share)]);
  const changeRows = [...result.wins, ...result.losses].map(({ text, before, after }) => [
    createIsolatedText(text),
    formatSigned(after - before),
  ]);
  const metrics = [
    [`Present ${result.metric}`, gain.before.toFixed(3)],
    ["Trained", gain.after.toFixed(3)],
    ["Held-out gain", formatSigned(gain.difference)],
  ];
  const logSize =
    clicks && `${formatCount(clicks.searches, "search", "searches")}, ${formatCount(clicks.clicks, "click")}`;
  return [
    clicks && createElement("p", { class: "hint" }, `The query log has ${logSize}.`),
    modelRows.length > 0 && createMetricList(metrics),
    modelRows.length > 0 && createTable(["Model", "Gain", "95% interval", "Kept"], modelRows),
    renderDetails("The ranker's top features", ["Feature", "Importance"], featureRows),
    renderDetails("Largest wins and losses", ["Query", "Change"], changeRows),
  ];
}
