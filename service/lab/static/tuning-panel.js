// Tunes or trains on the grades or the logged clicks, and saves the result as a ranking profile.

import { buildPath, fetchJson, fetchText, LatestRequest, parseVerbatim, saveProfile } from "./api.js";
import { addListener, createElement, getElement, Notice } from "./dom.js";
import { renderTrainingResult } from "./training-result.js";
import { renderTuningResult } from "./tuning-result.js";

const nameInput = getElement("profile-name");

/** Scroll only the sidebar, so that the hits stay where they are. */
function scrollSidebarToEnd() {
  getElement("sidebar").scrollTop = getElement("sidebar").scrollHeight;
}

export class TuningPanel {
  #lab;
  #searchView;
  #request = new LatestRequest();
  #notice = new Notice("tuning-status");
  #profileJson; // the displayed result's profile
  #isTraining = false; // whether the running or displayed job is Train
  #resultInputs; // the serialized inputs of that job

  constructor(lab, searchView) {
    this.#lab = lab;
    this.#searchView = searchView;
    addListener("tune", "click", () => this.#notice.reportErrors(() => this.#runJob(false)));
    addListener("train", "click", () => this.#notice.reportErrors(() => this.#runJob(true)));
    addListener("cancel", "click", () => {
      this.#reset();
      getElement("source").focus();
    });
    addListener("save", "submit", (event) => {
      event.preventDefault();
      this.#notice.reportErrors(() => this.#saveProfile());
    });
    for (const id of ["source", "joint", "profile-name"]) addListener(id, "input", () => this.updateControls());
    lab.addEventListener("indexchange", () => this.#reset());
  }

  updateControls() {
    const hasJudgments = getElement("source").value === "clicks" || this.#searchView.grades.store.getJson() !== "[]";
    getElement("tune").disabled = getElement("train").disabled = !hasJudgments;
    getElement("outdated").hidden = this.#serializeInputs() === this.#resultInputs;
    const profileExists = this.#lab.indexInfo?.profiles.some(({ name }) => name && name === nameInput.value);
    getElement("save-profile").textContent = profileExists ? "Replace profile" : "Save as profile";
  }

  #reset() {
    this.#request.abort();
    getElement("tuning").hidden = getElement("cancel").hidden = true;
    this.#notice.showText("");
  }

  /** Tuning covers every alpha, so the slider does not outdate its result. */
  #serializeInputs() {
    const { alpha, ...controls } = this.#searchView.getControlValues();
    const judgments = getElement("source").value === "clicks" || this.#searchView.grades.store.getJson();
    return JSON.stringify([controls, judgments, this.#isTraining ? alpha : getElement("joint").checked]);
  }

  async #runJob(isTraining) {
    this.#reset();
    const signal = this.#request.renewSignal();
    this.#isTraining = isTraining;
    this.#resultInputs = this.#serializeInputs();
    this.#notice.showText(isTraining ? "Training…" : "Tuning…", "busy");
    getElement("cancel").hidden = false;
    const judgments =
      getElement("source").value === "clicks"
        ? { clicks: "log" }
        : { queries: this.#searchView.grades.store.getJudgedQueries() };
    try {
      await (isTraining ? this.#runTraining(judgments, signal) : this.#runTuning(judgments, signal));
    } finally {
      if (!signal.aborted) getElement("cancel").hidden = true;
    }
  }

  async #runTuning(judgments, signal) {
    const { index } = this.#lab;
    const body = { ...this.#searchView.getControlValues(), ...judgments, joint: getElement("joint").checked };
    const result = await fetchJson("POST", buildPath(index, "_lab", "tune"), body, signal);
    const details = renderTuningResult(result, index, (alpha) => this.#searchView.alpha.setOverride(alpha));
    this.#showResult(result, details, result.profile, "tuned");
  }

  async #runTraining(judgments, signal) {
    const argumentsJson = await fetchText("POST", "/_lab/arguments", this.#searchView.getControlValues(), signal);
    const body = { ...parseVerbatim(argumentsJson), ...judgments };
    const resultJson = await fetchText("POST", buildPath(this.#lab.index, "_train"), body, signal);
    const result = JSON.parse(resultJson);
    const profileJson = result.gain.outcome === "better" ? JSON.stringify(parseVerbatim(resultJson).profile) : null;
    this.#showResult(result, renderTrainingResult(result), profileJson, "trained");
  }

  /** With a `profileJson` of null, there is nothing to save. */
  #showResult({ gain, verdict, warnings }, details, profileJson, defaultName) {
    this.#profileJson = profileJson;
    this.#notice.showText("");
    getElement("tuning").hidden = false;
    getElement("tuning-details").replaceChildren(...details.filter(Boolean));
    Object.assign(getElement("tuning-summary"), { className: `verdict ${gain.outcome}`, textContent: verdict });
    getElement("warnings").replaceChildren(...warnings.map((text) => createElement("p", { class: "notice" }, text)));
    getElement("save").hidden = profileJson === null;
    if (nameInput.value === nameInput.defaultValue) nameInput.value = nameInput.defaultValue = defaultName;
    this.updateControls();
    scrollSidebarToEnd();
  }

  async #saveProfile() {
    const lab = this.#lab;
    const [index, name, isDefault] = [lab.index, nameInput.value, getElement("as-default").checked];
    await saveProfile(index, name, this.#profileJson, isDefault);
    if (index !== lab.index) return;
    const wasUpToDate = getElement("outdated").hidden;
    // An earlier draft for this name would override the saved rules.
    lab.addEventListener("profilechange", () => this.#searchView.editor.replaceText(""), { once: true });
    await lab.selectSavedProfile(name);
    if (wasUpToDate) this.#resultInputs = this.#serializeInputs();
    this.updateControls();
    this.#notice.showText(`Saved as the ${isDefault ? "default " : ""}profile “${name}”.`, "success");
    scrollSidebarToEnd();
  }
}
