// The three columns of hits: their grade buttons, the highlighted product and keyboard navigation.

import { addListener, createElement, getElement } from "./dom.js";
import { formatCount } from "./format.js";
import { renderHitCard } from "./hit-card.js";

const COLUMNS = ["lexical", "dense", "final"];
const GRADE_LABELS = new Map([
  [0, "irrelevant"],
  [1, "related"],
  [2, "exact"],
]);
const EMPTY_COLUMN_HINTS = {
  lexical: "Products that share words with the query.",
  dense: "Products whose vectors are nearest to the query's.",
  final: "Both, blended by alpha and then ranked by the rules.",
};
const FOCUS_STEP_BY_KEY = { ArrowDown: [0, 1], ArrowUp: [0, -1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };
const RANKS_TOOLTIP = createElement("div", { class: "ranks" });

const getHitCards = (column = "columns") => [...getElement(column).querySelectorAll(".hit")];

export function clearColumns() {
  for (const element of getElement("results").querySelectorAll("ol, .total, .empty, #correction"))
    element.replaceChildren();
  getElement("more").hidden = true;
}

export function showColumns(response, text, supportsDense) {
  const getEmptyMessage = (column) => {
    if (column === "dense" && !supportsDense) return "This index has no model, so only the lexical retriever runs.";
    return text ? "No matches." : EMPTY_COLUMN_HINTS[column];
  };
  showRewrites(response.lexical);
  getElement("more").hidden = COLUMNS.every((column) => response[column].total <= response[column].hits.length);
  for (const column of COLUMNS) {
    const { hits, total } = response[column];
    const section = getElement(column);
    const previousOffsets = new Map(getHitCards(column).map((card) => [card.dataset.id, card.offsetTop]));
    const focusedId = getHitCards(column).find((card) => card.contains(document.activeElement))?.dataset.id;
    const maxScore = Math.max(...hits.flatMap(({ parts, score }) => [score, parts.lexical + parts.dense])) || 1;
    const newCards = hits.map((hit, index) => renderHitCard(hit, index, column, maxScore));
    section.querySelector("ol").replaceChildren(...newCards);
    section.querySelector(".total").textContent = total ? formatCount(total, "match", "matches") : "";
    section.querySelector(".empty").textContent = total ? "" : getEmptyMessage(column);
    if (focusedId !== undefined) (newCards.find((card) => card.dataset.id === focusedId) ?? newCards[0])?.focus();
    animateReorder(newCards, previousOffsets);
  }
}

function showRewrites({ corrected_text: correctedText, constraints }) {
  const notices = [
    ...(correctedText ? [["Corrected to ", correctedText]] : []),
    ...constraints.map((constraint) => ["Filtered by ", constraint]),
  ];
  getElement("correction").replaceChildren(
    ...notices.flatMap(([label, value]) => [label, createElement("b", {}, value), ". "]),
  );
}

/** Animate each card from its previous offset, so that a product can be tracked while alpha changes. */
function animateReorder(newCards, previousOffsets) {
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  for (const card of newCards) {
    const distance = previousOffsets.get(card.dataset.id) - card.offsetTop;
    if (distance) card.animate({ translate: [`0 ${distance}px`, "0 0"] }, { duration: 200, easing: "ease-out" });
  }
}

/** An uploaded grade that is not in `GRADE_LABELS` gets an additional button. */
export function showGrades(gradeByProduct) {
  for (const card of getHitCards()) {
    const currentGrade = gradeByProduct.get(card.dataset.id);
    const buttons = [...new Set([...GRADE_LABELS.keys(), currentGrade ?? 0])].map((grade) => {
      const attributes = { type: "button", tabindex: -1, value: grade, "aria-pressed": grade === currentGrade };
      return createElement("button", { ...attributes, title: GRADE_LABELS.get(grade) ?? "uploaded" }, String(grade));
    });
    card.querySelector(".grades").replaceChildren(...buttons);
  }
}

/** Outline the product in every column and show its ranks, since its other cards may be outside the viewport. */
function highlightProduct(event) {
  const hit = event.type.endsWith("out") ? null : event.target.closest(".hit");
  for (const card of getHitCards()) card.classList.toggle("highlighted", card.dataset.id === hit?.dataset.id);
  const ranks = COLUMNS.map((column) => {
    const rank = getElement(column).querySelector(".highlighted .rank")?.textContent ?? "–";
    return createElement("span", { class: column }, `${getElement(column).querySelector("h2").firstChild.data}${rank}`);
  });
  RANKS_TOOLTIP.replaceChildren(...ranks);
  if (!hit) RANKS_TOOLTIP.remove();
  else if (RANKS_TOOLTIP.parentNode !== hit) hit.append(RANKS_TOOLTIP);
}

/** The cards of each column that has any. A narrow window shows one column. */
const getVisibleColumns = () =>
  COLUMNS.map((column) => getHitCards(column)).filter((columnCards) => columnCards[0]?.checkVisibility());

function moveFocus(currentCard, [columnStep, rowStep]) {
  const visibleColumns = getVisibleColumns();
  const column = visibleColumns.findIndex((columnCards) => columnCards.includes(currentCard));
  const row = visibleColumns[column].indexOf(currentCard) + rowStep;
  const target = visibleColumns[column + columnStep] ?? visibleColumns[column];
  (row < 0 ? getElement("text") : target[Math.min(row, target.length - 1)]).focus();
}

/** `onGrade` is called with the product's id and the selected grade. */
export function addEventListeners(onGrade) {
  const columns = getElement("columns");
  for (const type of ["mouseover", "mouseout", "focusin", "focusout"]) columns.addEventListener(type, highlightProduct);
  addListener("text", "keydown", (event) => {
    if (event.key !== "ArrowDown" || event.isComposing) return;
    event.preventDefault();
    getVisibleColumns().at(-1)?.[0].focus();
  });
  columns.addEventListener("click", ({ target }) => {
    if (!target.matches(".grades button")) return;
    const hit = target.closest(".hit");
    hit.focus();
    onGrade(hit.dataset.id, Number(target.value));
  });
  columns.addEventListener("keydown", (event) => {
    const hit = event.target.closest(".hit");
    if (!hit || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key in FOCUS_STEP_BY_KEY) moveFocus(hit, FOCUS_STEP_BY_KEY[event.key]);
    else if (GRADE_LABELS.has(Number.parseInt(event.key))) onGrade(hit.dataset.id, Number(event.key));
    else return;
    event.preventDefault();
  });
}
