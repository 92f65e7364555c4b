// The search view: its controls, and the searches that they trigger.

import { AlphaSlider } from "./alpha-slider.js";
import { buildPath, fetchJson, LatestRequest } from "./api.js";
import { addListener, getElement } from "./dom.js";
import { RulesEditor } from "./editor.js";
import { FacetPanel } from "./facets.js";
import { GradesPanel } from "./grades-panel.js";
import { updateLink } from "./link.js";
import * as results from "./results.js";
import { TuningPanel } from "./tuning-panel.js";

const PAGE_SIZE = 10;
const DEBOUNCE_MS = { text: 80, rules: 300 };
const ALPHA_STEP_BY_KEY = { "[": -0.05, "]": 0.05 };

export class SearchView {
  alpha = new AlphaSlider(() => this.#queueSearch());
  editor = new RulesEditor(() => this.#scheduleSearch(DEBOUNCE_MS.rules));
  grades;
  #lab;
  #tuningPanel;
  #facets = new FacetPanel(() => this.refresh());
  #hitCount = PAGE_SIZE;
  #request = new LatestRequest();
  #isSearching = false;
  #isSearchQueued = false;
  #debounceTimer;

  constructor(lab) {
    this.#lab = lab;
    this.grades = new GradesPanel(lab, () => this.#tuningPanel.updateControls());
    this.#tuningPanel = new TuningPanel(lab, this);
    lab.addEventListener("indexchange", () => this.#clearIndex());
    lab.addEventListener("profilechange", () => this.#applyProfile());
    this.#addEventListeners();
  }

  getControlValues() {
    const [profile, normalization, rules] = ["profile", "normalization", "rules"].map((id) => getElement(id).value);
    return { profile, normalization, rules, alpha: this.alpha.override };
  }

  async refresh() {
    const lab = this.#lab;
    const text = getElement("text").value.normalize().trim();
    this.#cancelSearch();
    updateLink({ q: text || null });
    getElement("results").ariaBusy = true;
    if (!lab.isLoaded) return lab.reload();
    const { layout } = lab.indexInfo;
    const body = { ...this.getControlValues(), ...this.#facets.getRequestKeys(), text, layout, size: this.#hitCount };
    this.#isSearching = true;
    try {
      const path = buildPath(lab.index, "_lab", "search");
      this.#showResponse(text, await fetchJson("POST", path, body, this.#request.renewSignal()));
      lab.showError(null);
    } catch (error) {
      if (error.name === "AbortError") return;
      lab.showError(error);
    }
    this.#isSearching = false;
    getElement("results").ariaBusy = false;
    if (this.#isSearchQueued) this.refresh();
  }

  #clearIndex() {
    this.#cancelSearch();
    this.#hitCount = PAGE_SIZE;
    this.#facets.reset();
    this.alpha.reset(false);
    this.editor.closeDraft();
    results.clearColumns();
    getElement("normalization").disabled = getElement("sidebar").disabled = true;
  }

  #applyProfile() {
    const { index, indexInfo, profile } = this.#lab;
    const options = indexInfo.normalizations.map(
      (name) => new Option(name, name === profile.normalization ? "" : name),
    );
    getElement("normalization").replaceChildren(...options);
    getElement("normalization").value = "";
    getElement("normalization").disabled = getElement("sidebar").disabled = false;
    this.alpha.reset(indexInfo.supports_dense);
    this.editor.openDraft(index, profile, indexInfo.example_rules);
  }

  #cancelSearch() {
    clearTimeout(this.#debounceTimer);
    this.#request.abort();
    this.#isSearching = this.#isSearchQueued = false;
  }

  #scheduleSearch(delayMs) {
    this.#cancelSearch();
    getElement("results").ariaBusy = true;
    this.#debounceTimer = setTimeout(() => this.refresh(), delayMs);
  }

  /** Aborting each search for the next would show no new hits during a slider drag. */
  #queueSearch() {
    if (this.#isSearching) this.#isSearchQueued = true;
    else this.refresh();
  }

  #showResponse(text, response) {
    if (this.alpha.override === null) this.alpha.showValue(response.final.alpha);
    results.showColumns(response, text, this.#lab.indexInfo?.supports_dense);
    this.#facets.showFacets(response.facets);
    this.editor.showError(response.rules_error);
    this.grades.showQuery(text);
  }

  #addEventListeners() {
    const handleTextInput = (event) => {
      if (event.isComposing) return; // Wait until the IME composition ends.
      this.#hitCount = PAGE_SIZE;
      this.#scheduleSearch(DEBOUNCE_MS.text);
    };
    addListener("text", "input", handleTextInput);
    addListener("text", "compositionend", handleTextInput);
    addListener("normalization", "change", () => this.refresh());
    addListener("more", "click", () => {
      this.#hitCount += PAGE_SIZE;
      this.refresh();
    });
    results.addEventListeners((product, grade) => this.grades.toggleGrade(product, grade));
    addEventListener("keydown", (event) => {
      const isTyping = event.target.matches("textarea, select, [type=text], [type=search]");
      if (isTyping || event.metaKey || getElement("search-view").hidden) return;
      if (event.key === "/") getElement("text").focus();
      else if (event.key in ALPHA_STEP_BY_KEY) this.alpha.setOverride(this.alpha.value + ALPHA_STEP_BY_KEY[event.key]);
      else return;
      event.preventDefault();
    });
  }
}
