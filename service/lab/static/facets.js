// The facet checkboxes, and the list of active filters.

import { createButton, createElement, createIsolatedText, getElement } from "./dom.js";
import { formatFieldName, formatNumber } from "./format.js";

const SIZE_GROWTH_FACTOR = 5;

export class FacetPanel {
  #onChange;
  #selectedValues = new Map(); // from a field to a set of its values
  #sizes = new Map(); // from a field to the number of values to request, after "More"

  constructor(onChange) {
    this.#onChange = onChange;
    const wideWindow = matchMedia("(width >= 1200px)");
    const applyWindowWidth = () => (getElement("facet-disclosure").open = wideWindow.matches);
    wideWindow.addEventListener("change", applyWindowWidth);
    applyWindowWidth();
  }

  getRequestKeys() {
    return {
      selected_values: Object.fromEntries([...this.#selectedValues].map(([field, keys]) => [field, [...keys]])),
      facet_sizes: Object.fromEntries(this.#sizes),
    };
  }

  reset() {
    this.#selectedValues.clear();
    this.#sizes.clear();
    this.showFacets([]);
  }

  showFacets(facets) {
    const container = getElement("facets");
    const focusedControl = container.contains(document.activeElement) ? document.activeElement : null;
    container.replaceChildren(...facets.map((facet) => this.#renderFacet(facet)));
    getElement("facet-disclosure").hidden = !facets.length;
    this.#showActiveFilters(facets);
    if (!focusedControl) return;
    const controls = [...container.querySelectorAll("[name]")].filter(({ name }) => name === focusedControl.name);
    (controls.find(({ value }) => value === focusedControl.value) ?? controls.at(-1))?.focus();
  }

  #renderFacet({ field, label, values, size, has_more: hasMore }) {
    const createSizeButton = (text, updateSizes) => {
      const onClick = () => {
        updateSizes();
        this.#onChange();
      };
      return createButton({ class: "link", name: field, value: text }, onClick, text);
    };
    return createElement(
      "fieldset",
      {},
      createElement("legend", {}, formatFieldName(label)),
      values.map((value) => this.#renderValue(field, value)),
      hasMore && createSizeButton("More", () => this.#sizes.set(field, size * SIZE_GROWTH_FACTOR)),
      this.#sizes.has(field) && createSizeButton("Fewer", () => this.#sizes.delete(field)),
    );
  }

  #renderValue(field, { key, count }) {
    const checkbox = createElement("input", { type: "checkbox", name: field, value: key });
    checkbox.checked = this.#selectedValues.get(field)?.has(key);
    checkbox.addEventListener("change", () => this.#selectValue(field, key, checkbox.checked));
    const countLabel = createElement("small", {}, formatNumber(count));
    return createElement("label", { title: key }, checkbox, createIsolatedText(key), countLabel);
  }

  #selectValue(field, key, isSelected) {
    const keys = this.#selectedValues.get(field) ?? new Set();
    keys[isSelected ? "add" : "delete"](key);
    this.#selectedValues.set(field, keys);
    this.#onChange();
  }

  #showActiveFilters(facets) {
    const container = getElement("active-filters");
    const hadFocus = container.contains(document.activeElement);
    const chips = facets.flatMap(({ field, label }) =>
      [...(this.#selectedValues.get(field) ?? [])].map((key) =>
        createButton(
          { class: "chip", title: "Remove this filter" },
          () => this.#selectValue(field, key, false),
          `${formatFieldName(label)}: `,
          createIsolatedText(key),
        ),
      ),
    );
    const clearFilters = () => {
      this.#selectedValues.clear();
      this.#onChange();
    };
    const clearButton = createButton({ class: "link" }, clearFilters, "Clear all");
    container.replaceChildren(...(chips.length ? ["Active filters", ...chips, clearButton] : []));
    if (hadFocus) (chips[0] ?? getElement("text")).focus();
  }
}
