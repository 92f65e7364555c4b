// The result of Tune: the curve of the settings that would be saved, and what changed.

import { Chart, computeTicks } from "./chart.js";
import { createButton, createElement, downloadBlob } from "./dom.js";

function renderCurve(result, onAlphaSelected) {
  const { tuned_curve: curve, tuned_alpha: tunedAlpha, baselines } = result;
  const normalization = result.changes.find(({ name }) => name === "normalization")?.after ?? result.normalization;
  const values = [baselines.present, ...curve.flatMap(({ low, high }) => [low, high])];
  const chart = new Chart({
    title: `${result.metric} of the tuned settings, under ${normalization}`,
    xLabel: "alpha",
    xTicks: [0, 0.25, 0.5, 0.75, 1],
    yTicks: computeTicks(Math.min(...values), Math.max(...values), 0.001),
  });
  chart.drawColumn(result.tuned_plateau_low, result.tuned_plateau_high, "plateau");
  chart.drawBand(curve, "alpha");
  chart.drawHorizontalLine(baselines.present, "baseline");
  chart.drawVerticalLine(0, "alpha-marker");
  chart.drawLine(curve, "alpha", "value", "estimate");
  const tunedPoint = curve.find(({ alpha }) => alpha === tunedAlpha);
  if (tunedPoint) chart.drawPoint(tunedAlpha, tunedPoint.value, `tuned ${tunedAlpha.toFixed(2)}`);
  chart.element.addEventListener("click", ({ clientX }) => onAlphaSelected(chart.invertClientX(clientX)));
  const caption = createElement("figcaption", {}, "Band: 95% interval. Dashed line: the present settings.");
  return createElement("figure", { id: "curve" }, chart.element, caption);
}

/** `onAlphaSelected` is called with the alpha at a click on the curve. */
export function renderTuningResult(result, index, onAlphaSelected) {
  const changes = result.changes.map(({ name, before, after }) => `${name} ${before} → ${after}`);
  const findings = result.findings.map((text) => createElement("li", {}, text));
  const downloadReport = () => downloadBlob(`${index}-tuning.html`, new Blob([result.report]));
  return [
    renderCurve(result, onAlphaSelected),
    createElement(
      "details",
      {},
      createElement("summary", {}, changes.length ? `Tuned: ${changes.join(", ")}` : "Tuning changed no setting"),
      createElement("ul", {}, findings),
      createButton({ class: "link" }, downloadReport, "Download the full report"),
    ),
  ];
}
