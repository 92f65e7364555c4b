// The card of one hit: its text, and a bar of its score's parts.

import { createBar, createElement, createIsolatedText } from "./dom.js";
import { formatFieldName } from "./format.js";

const SCORE_EPSILON = 1e-6; // relative to the score; smaller contributions are float32 rounding error

function formatScore(value) {
  const magnitude = Math.abs(value);
  return magnitude >= 1e5 || (magnitude && magnitude < 0.001)
    ? value.toExponential(1)
    : value.toFixed(magnitude < 10 ? 3 : 1);
}

const renderHighlights = (fragments) =>
  fragments.map((fragment, index) => (index % 2 ? createElement("mark", {}, fragment) : fragment));

/** A positive `rules` contribution extends the bar. A negative one is hatched over its end. */
function renderScoreBar({ lexical, dense, rules }, maxScore) {
  const fused = lexical + dense;
  const spans = [
    ["lexical", 0, lexical],
    ["dense", lexical, dense],
    rules < 0 ? ["penalty", fused + rules, -rules] : ["rules", fused, rules],
  ];
  return createBar(...spans.map(([name, start, length]) => [name, start / maxScore, length / maxScore]));
}

function renderScoreParts({ parts, score }) {
  const renderPart = (name, text) => createElement("span", { class: name }, text);
  const isPenalty = parts.rules < 0;
  return createElement(
    "p",
    { class: "parts" },
    renderPart("lexical", `lexical ${formatScore(parts.lexical)}`),
    renderPart("dense", `dense ${formatScore(parts.dense)}`),
    Math.abs(parts.rules) > SCORE_EPSILON * score &&
      renderPart(
        isPenalty ? "penalty" : "rules",
        `rules ${isPenalty ? "−" : "+"}${formatScore(Math.abs(parts.rules))}`,
      ),
  );
}

function renderDetails(hit) {
  const entries = hit.details.map(([field, value]) => {
    const needsName = /^([-\d.]+|true|false)$/.test(value);
    const text = needsName ? `${formatFieldName(field)} ${value.replace(/\.0$/, "")}` : value;
    return createElement("span", { title: field }, createIsolatedText(text));
  });
  return createElement("p", { class: "details" }, hit.pinned && createElement("b", {}, "pinned"), entries);
}

export function renderHitCard(hit, index, column, maxScore) {
  const value = column === "dense" ? hit.breakdown?.cosine : hit.score;
  return createElement(
    "li",
    { class: "hit", tabindex: index ? -1 : 0, "data-id": hit.id },
    createElement("span", { class: "rank" }, String(index + 1)),
    createElement("h3", { dir: "auto", title: `${hit.title.join("")}\nid: ${hit.id}` }, renderHighlights(hit.title)),
    hit.snippet.length > 0 &&
      createElement("p", { class: "snippet", dir: "auto", title: hit.snippet.join("") }, renderHighlights(hit.snippet)),
    renderDetails(hit),
    column === "final" && renderScoreParts(hit),
    createElement(
      "div",
      { class: "score" },
      renderScoreBar(hit.parts, maxScore),
      createElement("b", {}, formatScore(value ?? 0)),
      createElement("div", { class: "grades", role: "group", "aria-label": "Grade" }),
    ),
  );
}
