// The rules editor: a transparent textarea over a syntax-highlighted copy of its text, which also marks the error.

import { addListener, getElement, Notice } from "./dom.js";
import { DraftStore } from "./draft-store.js";
import { formatTime } from "./format.js";
import { getUtf16Offset, renderLines } from "./syntax.js";

const DRAFT_PREVIEW_LENGTH = 60;
const textarea = getElement("rules");
const draftSelect = getElement("drafts");

export class RulesEditor {
  #onChange;
  #drafts = null;
  #profileRules = null;
  #exampleRules;
  #error = null;
  #notice = new Notice("rules-status");

  constructor(onChange) {
    this.#onChange = onChange;
    addListener("rules", "input", () => this.#handleInput());
    addListener("rules-insert", "click", () => {
      this.replaceText(this.#profileRules ?? this.#exampleRules);
      textarea.focus();
    });
    addListener("rules-clear", "click", () => {
      this.replaceText("");
      textarea.focus();
    });
    addListener("drafts", "change", () => {
      this.replaceText(draftSelect.value);
      textarea.focus();
    });
    addListener("rules-error", "click", () => this.#moveCursorToError());
    addEventListener("storage", () => this.#showDrafts());
  }

  openDraft(index, profile, exampleRules) {
    this.#drafts = new DraftStore(index, profile);
    this.#profileRules = profile.rules;
    this.#exampleRules = exampleRules;
    textarea.value = this.#drafts.getText();
    textarea.placeholder = profile.rules
      ? "The profile's rules apply. Rules written here override them."
      : 'Paste a function_score or a list of functions. Comments and """scripts""" are allowed.';
    getElement("rules-insert").textContent = profile.rules ? "Edit the profile's rules" : "Insert an example";
    this.showError(null);
    this.#showDrafts();
  }

  closeDraft() {
    this.#drafts = null;
    textarea.value = "";
    this.showError(null);
    this.#showDrafts();
  }

  /** The replaced text stays among the drafts. */
  replaceText(text) {
    if (text === textarea.value) return;
    this.#drafts.startDraft();
    textarea.value = text;
    this.#handleInput();
  }

  /** An `error` of null shows the text without one. */
  showError(error) {
    this.#error = error;
    getElement("rules-highlight").replaceChildren(...renderLines(textarea.value, error));
    textarea.ariaInvalid = Boolean(error);
    const errorLocation = error?.line ? `Line ${error.line}, column ${error.column}: ` : "";
    getElement("rules-error").textContent = error ? `Not applied. ${errorLocation}${error.message}` : "";
    const overridesProfile = this.#profileRules && textarea.value.trim();
    getElement("rules-role").textContent = overridesProfile ? "override the profile's" : "function_score";
  }

  #handleInput() {
    this.showError(null);
    this.#onChange();
    try {
      this.#drafts.saveText(textarea.value);
      this.#notice.showText("");
    } catch {
      this.#notice.showText("The rules exceed this browser's storage quota, and will be lost on a reload.", "error");
    }
    this.#showDrafts();
  }

  #showDrafts() {
    const drafts = (this.#drafts?.listDrafts() ?? []).filter(({ text }) => text.trim() && text !== textarea.value);
    const options = [...Map.groupBy(drafts, ({ text }) => text).values()].map(
      ([{ text, savedAt }]) => new Option(`${formatTime(savedAt)} · ${text.slice(0, DRAFT_PREVIEW_LENGTH)}`, text),
    );
    draftSelect.replaceChildren(new Option(`Other drafts (${options.length})`, ""), ...options);
    draftSelect.hidden = !options.length;
  }

  #moveCursorToError() {
    const { line, column } = this.#error;
    textarea.focus();
    if (!line) return;
    const lines = textarea.value.split("\n");
    const lineStart = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
    textarea.selectionStart = textarea.selectionEnd = lineStart + getUtf16Offset(lines[line - 1], column);
    getElement("rules-highlight").children[line - 1].scrollIntoView({ block: "nearest" });
  }
}
