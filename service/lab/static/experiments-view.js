// The experiments view: starts and stops online experiments, and rolls out a winner.

import { buildPath, fetchJson, fetchText, LatestRequest, saveProfile } from "./api.js";
import { addListener, createButton, createElement, getElement, Notice } from "./dom.js";
import { renderReport } from "./experiment-report.js";

// An experiment compares saved profiles, so the index's defaults are saved as an empty profile of this name.
const BASELINE_PROFILE = "baseline";
const PROFILE_SELECTS = ["first-profile", "second-profile"].map(getElement);
const form = getElement("start-experiment");

export class ExperimentsView {
  #lab;
  #request = new LatestRequest();
  #notice = new Notice("experiments-status");

  constructor(lab) {
    this.#lab = lab;
    addListener("experiments-refresh", "click", () => lab.reload());
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      const name = getElement("experiment-name").value;
      this.#runAction(name, (index) => this.#startExperiment(index, name));
    });
    lab.addEventListener("indexchange", () => {
      this.#request.abort();
      this.#showMessage("");
    });
  }

  async refresh() {
    const signal = this.#request.renewSignal();
    try {
      const { experiments } = await fetchJson("GET", buildPath(this.#lab.index, "_experiments"), undefined, signal);
      this.#showExperiments(experiments);
    } catch (error) {
      if (error.status === 403) this.#showMessage("Experiments need an admin key.", "warning");
      else if (!signal.aborted) this.#showMessage(error.message, "error");
    }
  }

  #showMessage(text, className) {
    this.#notice.showText(text, className);
    form.hidden = true;
    getElement("experiments").replaceChildren();
  }

  #showExperiments(experiments) {
    const isLogEnabled = this.#lab.indexInfo.is_query_log_enabled;
    const hasProfiles = this.#showProfileOptions();
    let message = "";
    if (!isLogEnabled) message = "Experiments need the query log. Start the server with `alphafuse serve --query-log`.";
    else if (!hasProfiles) message = "An experiment compares two ranking profiles. Tune or train one, and save it.";
    this.#notice.showText(message);
    form.hidden = Boolean(message) || experiments.some((report) => !report.stopped_at);
    const cards = experiments.toReversed().map((report) => renderReport(report, this.#renderActions(report)));
    getElement("experiments").replaceChildren(...cards);
  }

  /** Return whether there are two profiles to compare. */
  #showProfileOptions() {
    const { profiles, default_profile: defaultName } = this.#lab.indexInfo;
    const labels = new Map(profiles.filter(({ name }) => name).map(({ name }) => [name, name]));
    if (!labels.has(BASELINE_PROFILE)) labels.set(BASELINE_PROFILE, `${BASELINE_PROFILE} (new)`);
    const firstName = defaultName || BASELINE_PROFILE;
    const initialNames = [firstName, [...labels.keys()].findLast((name) => name !== firstName)];
    PROFILE_SELECTS.forEach((select, index) => {
      const name = !form.hidden && labels.has(select.value) ? select.value : initialNames[index];
      select.replaceChildren(...[...labels].map(([value, label]) => new Option(label, value, false, value === name)));
    });
    return labels.size > 1;
  }

  #renderActions(report) {
    const { name, winner, stopped_at: stoppedAt } = report;
    const createAction = (className, label, action) =>
      createButton({ class: className }, () => this.#runAction(name, action), label);
    const isDefault = winner === this.#lab.indexInfo.default_profile;
    const canRollOut = winner && !isDefault && this.#lab.indexInfo.profiles.some(({ name }) => name === winner);
    return [
      canRollOut && createAction("primary", "Roll out the winner", (index) => rollOutWinner(index, report)),
      !stoppedAt && createAction("", "Stop", (index) => confirmAndStop(index, name)),
      isDefault && createElement("span", { class: "hint" }, "The winner is the default profile."),
    ];
  }

  /** Run `action`, show the new state, and focus the report of `experiment`. */
  #runAction(experiment, action) {
    return this.#notice.reportErrors(async () => {
      await action(this.#lab.index);
      await this.#lab.reload();
      [...getElement("experiments").children].find((card) => card.dataset.name === experiment)?.focus();
    });
  }

  async #startExperiment(index, name) {
    const path = buildPath(index, "_experiments", name);
    const profiles = PROFILE_SELECTS.map((select) => select.value);
    if (profiles[0] === profiles[1]) throw new Error("Select two different profiles.");
    const saved = await fetchJson("GET", buildPath(index, "_profiles"));
    if (profiles.includes(BASELINE_PROFILE) && !(BASELINE_PROFILE in saved.profiles))
      await saveProfile(index, BASELINE_PROFILE, "{}");
    await fetchJson("PUT", path, { profiles, method: getElement("method").value, action: getElement("action").value });
    getElement("experiment-name").value = "";
  }
}

const stopExperiment = (index, name) => fetchJson("POST", buildPath(index, "_experiments", name, "_stop"));

async function confirmAndStop(index, name) {
  if (confirm(`Stop “${name}”? It cannot be resumed.`)) await stopExperiment(index, name);
}

async function rollOutWinner(index, { name, winner, stopped_at: stoppedAt }) {
  if (!confirm(`Make “${winner}” the default profile of ${index}${stoppedAt ? "" : `, and stop “${name}”`}?`)) return;
  await saveProfile(index, winner, await fetchText("GET", buildPath(index, "_profiles", winner)), true);
  if (!stoppedAt) await stopExperiment(index, name);
}
