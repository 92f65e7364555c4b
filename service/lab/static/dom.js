// DOM helpers. Strings are inserted only as text nodes, never as HTML.

export const getElement = (id) => document.getElementById(id);

export const addListener = (id, type, listener) => getElement(id).addEventListener(type, listener);

function populateElement(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const createElement = (tag, attributes, ...children) =>
  populateElement(document.createElement(tag), attributes, children);

export const createSvgElement = (tag, attributes, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Isolate `text`, so that right-to-left characters in it cannot reorder its surroundings. */
export const createIsolatedText = (text) => createElement("bdi", {}, text);

export function createButton(attributes, onClick, ...children) {
  const button = createElement("button", { type: "button", ...attributes }, ...children);
  button.addEventListener("click", onClick);
  return button;
}

/** The first cell of each row is its header. */
export function createTable(headers, rows) {
  const createRow = ([header, ...cells]) =>
    createElement(
      "tr",
      {},
      createElement("th", { scope: "row" }, header),
      cells.map((cell) => createElement("td", {}, cell)),
    );
  const headerCells = headers.map((header) => createElement("th", { scope: "col" }, header));
  return createElement(
    "table",
    {},
    createElement("thead", {}, createElement("tr", {}, headerCells)),
    createElement("tbody", {}, rows.map(createRow)),
  );
}

/** Each entry is a label and its formatted value. */
export const createMetricList = (entries) =>
  createElement(
    "dl",
    { class: "metrics" },
    entries.map(([label, value]) =>
      createElement("div", {}, createElement("dt", {}, label), createElement("dd", {}, value)),
    ),
  );

/** Each segment is a class name, a start and a length, as fractions of the bar's width. */
export function createBar(...segments) {
  const elements = segments.map(([className, start, length]) => {
    const element = createElement("i", { class: className });
    Object.assign(element.style, { left: `${100 * start}%`, width: `${100 * length}%` });
    return element;
  });
  return createElement("div", { class: "bar", "aria-hidden": true }, elements);
}

export function downloadBlob(filename, blob) {
  const href = URL.createObjectURL(blob);
  createElement("a", { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A status message, which is hidden while it is empty. */
export class Notice {
  #element;

  constructor(id) {
    this.#element = getElement(id);
  }

  showText(text, className = "") {
    this.#element.className = `notice ${className}`;
    this.#element.textContent = text;
  }

  /** Run `action`, and show its error unless it was aborted. */
  async reportErrors(action) {
    try {
      await action();
    } catch (error) {
      if (error.name !== "AbortError") this.showText(error.message, "error");
    }
  }
}
