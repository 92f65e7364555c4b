// The selected index, ranking profile and view. They follow the link, and are loaded again after a failure.

import { buildPath, fetchJson, LatestRequest } from "./api.js";
import { addListener, getElement } from "./dom.js";
import { formatCount } from "./format.js";
import { readLink, updateLink } from "./link.js";

const RETRY_DELAY_MS = 2_000;
const TRANSIENT_STATUSES = [0, 429, 502, 503];

/** Dispatches "indexchange" before another index is loaded, and "profilechange" when `profile` is new or differs. */
export class Lab extends EventTarget {
  index;
  indexInfo = null; // the response of GET /{index}/_lab
  profile = null; // one of `indexInfo.profiles`
  isLoaded = false; // whether these three match the link
  #views;
  #request = new LatestRequest();
  #retryTimer;

  /** Each of `views` has a `refresh` method, and an element with the id `${name}-view`. */
  start(views) {
    this.#views = views;
    addListener("index", "change", ({ target }) => this.navigate({ index: target.value, profile: null }));
    addListener("profile", "change", ({ target }) => this.navigate({ profile: target.value }));
    addListener("views", "click", ({ target }) => target.value && this.navigate({ view: target.value }));
    addListener("retry", "click", () => this.reload());
    addEventListener("hashchange", () => this.#followLink());
    this.#followLink();
  }

  navigate(linkChanges) {
    updateLink(linkChanges, "pushState");
    return this.#followLink();
  }

  /** Dispatch "profilechange" even if `name` is already selected. */
  selectSavedProfile(name) {
    this.profile = null;
    return this.navigate({ profile: name });
  }

  async reload() {
    const signal = this.#request.renewSignal();
    const link = readLink();
    const viewName = Object.hasOwn(this.#views, link.view) ? link.view : "search";
    this.isLoaded = false;
    this.#showView(viewName);
    if (link.index !== this.index) this.#changeIndex(link.index);
    try {
      await this.#loadIndexList(signal);
      this.indexInfo = await fetchJson("GET", buildPath(this.index, "_lab"), undefined, signal);
    } catch (error) {
      this.showError(error);
      return;
    }
    this.isLoaded = true;
    this.showError(null);
    this.#selectProfile(link.profile ?? this.indexInfo.default_profile);
    await this.#views[viewName].refresh();
  }

  /** An `error` of null hides the message. */
  showError(error) {
    if (error?.name === "AbortError") return;
    clearTimeout(this.#retryTimer);
    getElement("error").hidden = !error;
    getElement("error-message").textContent = error?.message ?? "";
    if (error) getElement("results").ariaBusy = false;
    if (TRANSIENT_STATUSES.includes(error?.status)) this.#retryTimer = setTimeout(() => this.reload(), RETRY_DELAY_MS);
  }

  #followLink() {
    getElement("text").value = readLink().q ?? "";
    getElement("results").ariaBusy = true;
    return this.reload();
  }

  #showView(viewName) {
    for (const button of getElement("views").children) {
      button.ariaCurrent = button.value === viewName ? "page" : null;
      getElement(`${button.value}-view`).hidden = button.value !== viewName;
    }
    for (const id of ["search-settings", "search-bar"]) getElement(id).hidden = viewName !== "search";
  }

  #changeIndex(index) {
    this.index = index;
    this.indexInfo = this.profile = null;
    getElement("profile").disabled = true;
    this.dispatchEvent(new Event("indexchange"));
  }

  /** A name that is not listed may still be an alias, so only the next request decides whether it exists. */
  async #loadIndexList(signal) {
    const rows = await fetchJson("GET", "/_cat/indices", undefined, signal);
    const options = rows.map(
      ({ index, "docs.count": count }) =>
        new Option(`${index} · ${count === null ? "unavailable" : formatCount(Number(count), "product")}`, index),
    );
    getElement("index").disabled = !rows.length;
    if (!rows.length) throw new Error("No index exists. Create one with `alphafuse index NAME FILE`.");
    if (!this.index) {
      this.#changeIndex(rows[0].index);
      updateLink({ index: this.index });
    }
    if (!rows.some(({ index }) => index === this.index)) options.unshift(new Option(this.index, this.index));
    getElement("index").replaceChildren(...options);
    getElement("index").value = this.index;
  }

  #selectProfile(requestedName) {
    const { profiles, default_profile: defaultName } = this.indexInfo;
    const findProfile = (name) => profiles.find((profile) => profile.name === name);
    const profile = findProfile(requestedName) ?? findProfile(defaultName);
    const formatLabel = (name) => (name && name === defaultName ? `${name} (default)` : name || "none");
    getElement("profile").replaceChildren(...profiles.map(({ name }) => new Option(formatLabel(name), name)));
    Object.assign(getElement("profile"), { value: profile.name, disabled: false });
    getElement("link-warning").textContent =
      profile.name === requestedName ? "" : `The index has no ranking profile “${requestedName}”.`;
    if (JSON.stringify(profile) === JSON.stringify(this.profile)) return;
    this.profile = profile;
    this.dispatchEvent(new Event("profilechange"));
  }
}
