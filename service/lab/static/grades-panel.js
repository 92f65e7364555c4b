// The grades panel: grades hits, and uploads, downloads and clears the grades.

import { buildPath, fetchJson } from "./api.js";
import { addListener, downloadBlob, getElement, Notice } from "./dom.js";
import { formatCount } from "./format.js";
import { foldQuery, GradeStore } from "./grade-store.js";
import { showGrades } from "./results.js";

const MAX_UPLOAD_MEGABYTES = 40; // in base64, this is within the route's body limit

const readAsBase64 = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(new Error(`${file.name} cannot be read: ${reader.error.message}`));
    reader.readAsDataURL(file);
  });

export class GradesPanel {
  store;
  #lab;
  #onChange;
  #query = ""; // the query of the displayed hits; new grades apply to it, not to the input's text
  #notice = new Notice("grades-status");

  constructor(lab, onChange) {
    this.#lab = lab;
    this.#onChange = onChange;
    addListener("upload", "click", () => getElement("grades-file").click());
    addListener("grades-file", "change", () => this.#notice.reportErrors(() => this.#uploadGrades()));
    addListener("download", "click", () => this.#notice.reportErrors(() => this.#downloadGrades()));
    addListener("clear", "click", () => this.#clearGrades());
    addListener("graded-queries", "change", ({ target }) => lab.navigate({ q: target.value }));
    addEventListener("storage", () => this.store && this.showQuery(this.#query));
    lab.addEventListener("indexchange", () => {
      this.store = new GradeStore(lab.index);
      this.#notice.showText("");
      this.showQuery("");
    });
  }

  showQuery(query) {
    this.#query = query;
    showGrades(this.store.getByQuery(query));
    const texts = this.store.getJudgedQueries().map(({ text }) => text);
    const options = texts.map((text) => new Option(text, text, false, foldQuery(text) === foldQuery(query)));
    getElement("graded").textContent = formatCount(this.store.getRows().length, "grade");
    getElement("graded-queries").replaceChildren(
      new Option(formatCount(texts.length, "graded query", "graded queries"), ""),
      ...options,
    );
    for (const id of ["download", "clear"]) getElement(id).disabled = !texts.length;
    getElement("graded-queries").hidden = !texts.length;
    getElement("grades-hint").hidden = texts.length > 0;
    this.#onChange();
  }

  /** Set the product's grade, or remove it if it already equals `grade`. */
  toggleGrade(product, grade) {
    const query = this.#query;
    this.#notice.reportErrors(() => {
      if (!query) throw new Error("A grade belongs to a query. Search first.");
      this.store.mergeRows([[query, product, this.store.getByQuery(query).get(product) === grade ? null : grade]]);
      this.showQuery(query);
    });
  }

  async #uploadGrades() {
    const { store } = this;
    const path = buildPath(this.#lab.index, "_lab", "sheet");
    const [file] = getElement("grades-file").files;
    if (!file) return;
    try {
      if (file.size > MAX_UPLOAD_MEGABYTES * 1e6) throw new Error(`${file.name} is over ${MAX_UPLOAD_MEGABYTES} MB.`);
      this.#notice.showText(`Reading ${file.name}…`, "busy");
      const { grades, notes } = await fetchJson("POST", path, { name: file.name, content: await readAsBase64(file) });
      store.mergeRows(grades);
      this.showQuery(this.#query);
      const summary = `Read ${formatCount(grades.length, "grade")} from ${file.name}.`;
      this.#notice.showText([summary, ...notes].join(" "), notes.length ? "warning" : "success");
    } finally {
      getElement("grades-file").value = ""; // so that selecting the same file again is a change
    }
  }

  async #downloadGrades() {
    const filename = `${this.#lab.index}-grades.csv`;
    const { csv } = await fetchJson("POST", "/_lab/sheet", { grades: this.store.getRows() });
    downloadBlob(filename, new Blob([csv], { type: "text/csv" }));
  }

  #clearGrades() {
    if (!confirm(`Remove all grades for ${this.#lab.index} from this browser?`)) return;
    this.store.clear();
    this.#notice.showText("");
    this.showQuery(this.#query);
  }
}
