// The relevance grades of one index, stored in localStorage as [query, product, grade] rows.

/** Texts that differ only in case, character width or spacing are one query. Upper case also folds ß and ς. */
export const foldQuery = (text) => text.normalize("NFKC").toLowerCase().toUpperCase().trim().replace(/\s+/g, " ");

/** Map each folded query to its first spelling and its grades by product. A grade of null removes an earlier one. */
function groupRows(rows) {
  const queries = new Map();
  for (const [text, product, grade] of rows) {
    const key = foldQuery(text);
    if (!queries.has(key)) queries.set(key, { text, grades: new Map() });
    if (grade === null) queries.get(key).grades.delete(product);
    else queries.get(key).grades.set(product, grade);
  }
  return queries;
}

const flattenQueries = (queries) =>
  [...queries.values()].flatMap(({ text, grades }) => [...grades].map((entry) => [text, ...entry]));

export class GradeStore {
  #storageKey;
  #cache = {};

  constructor(index) {
    this.#storageKey = `alphafuse.grades.${index}`;
  }

  /** Always read from storage, because another tab may have changed it. */
  getJson() {
    return localStorage.getItem(this.#storageKey) ?? "[]";
  }

  getRows() {
    return flattenQueries(this.#getQueries());
  }

  /** In the format of `queries` in the HTTP API. */
  getJudgedQueries() {
    return [...this.#getQueries().values()].map(({ text, grades }) => ({ text, grades: Object.fromEntries(grades) }));
  }

  getByQuery(text) {
    return this.#getQueries().get(foldQuery(text))?.grades ?? new Map();
  }

  mergeRows(rows) {
    const json = JSON.stringify(flattenQueries(groupRows([...this.getRows(), ...rows])));
    try {
      localStorage.setItem(this.#storageKey, json);
    } catch {
      throw new Error("The grades exceed this browser's storage quota. Pass them to `alphafuse tune` instead.");
    }
  }

  clear() {
    localStorage.removeItem(this.#storageKey);
  }

  #getQueries() {
    const json = this.getJson();
    if (json !== this.#cache.json) this.#cache = { json, queries: groupRows(JSON.parse(json)) };
    return this.#cache.queries;
  }
}
