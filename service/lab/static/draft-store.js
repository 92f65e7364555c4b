// The drafts of one index's rules. Each has its own localStorage key, which only the editor that created it writes,
// so tabs cannot overwrite each other. sessionStorage records which draft a tab shows for each profile.

const MAX_DRAFTS = 30;

export class DraftStore {
  #keyPrefix;
  #profile;
  #writableKey = null;

  constructor(index, profile) {
    this.#keyPrefix = `alphafuse.drafts.${index}/`;
    this.#profile = profile;
    this.#migrateRules(`alphafuse.rules.${index}`);
  }

  /** The drafts of all profiles, the newest first. */
  listDrafts() {
    return Object.keys(localStorage)
      .filter((key) => key.startsWith(this.#keyPrefix))
      .map((key) => ({ ...JSON.parse(localStorage.getItem(key)), key }))
      .sort((first, second) => second.savedAt - first.savedAt);
  }

  /** This tab's draft, or else the newest. One that predates the profile's stored rules does not override them. */
  getText() {
    const { name, rules } = this.#profile;
    const drafts = this.listDrafts().filter((draft) => draft.profile === name && draft.profileRules === rules);
    const draft = drafts.find(({ key }) => key === sessionStorage.getItem(this.#keyPrefix + name)) ?? drafts[0];
    if (draft) sessionStorage.setItem(this.#keyPrefix + name, draft.key);
    return draft?.text ?? "";
  }

  saveText(text) {
    const { name, rules } = this.#profile;
    if (!this.#writableKey) {
      for (const { key } of this.listDrafts().slice(MAX_DRAFTS - 1)) localStorage.removeItem(key);
      this.#writableKey = this.#keyPrefix + crypto.getRandomValues(new BigUint64Array(1))[0];
    }
    const draft = { text, profile: name, profileRules: rules, savedAt: Date.now() };
    localStorage.setItem(this.#writableKey, JSON.stringify(draft));
    sessionStorage.setItem(this.#keyPrefix + name, this.#writableKey);
  }

  /** Keep the current draft, and let the next `saveText` create another. */
  startDraft() {
    this.#writableKey = null;
  }

  /** Release 0.1.0 stored one text for each index. */
  #migrateRules(key) {
    const text = localStorage.getItem(key);
    if (text === null) return;
    localStorage.removeItem(key);
    this.saveText(text);
    this.startDraft();
  }
}
