// Syntax highlighting for rules: JSON with comments and triple-quoted strings.

import { createElement } from "./dom.js";

const TOKEN_PATTERN =
  /(?<comment>\/\/.*|\/\*[^]*?(?:\*\/|$))|(?<string>"""[^]*?(?:"""|$)|"(?:[^"\\]|\\.)*"?)(?<colon>\s*:)?|(?<number>-?\d[\d.]*|true|false|null)|[^"/\dtfn-]+|[^]/g;

/** Return a list of spans for each line, with the token type as the class. */
function highlightSyntax(text) {
  const lines = [[]];
  for (const { 0: token, groups } of text.matchAll(TOKEN_PATTERN)) {
    const tokenType = groups.colon ? "key" : (Object.keys(groups).find((name) => groups[name]) ?? "");
    token.split("\n").forEach((fragment, lineIndex) => {
      if (lineIndex) lines.push([]);
      lines.at(-1).push(createElement("span", { class: tokenType }, fragment));
    });
  }
  return lines;
}

/** Convert the server's 1-based `column`, in code points, to an offset in UTF-16 code units. */
export const getUtf16Offset = (line, column) => [...line].slice(0, column - 1).join("").length;

function markErrorToken(line, column) {
  const start = getUtf16Offset(line, column);
  const [word] = line.slice(start).match(/^"[^"]*"|^\w+|^./u) ?? [" "];
  return [line.slice(0, start), createElement("mark", {}, word), line.slice(start + word.length)];
}

/** Return an element for each line of `text`. The line of `error`, if it has one, is marked. */
export function renderLines(text, error) {
  const lines = text.split("\n");
  return highlightSyntax(text).map((spans, lineIndex) =>
    lineIndex + 1 === error?.line
      ? createElement("div", { class: "error-line" }, markErrorToken(lines[lineIndex], error.column))
      : createElement("div", {}, spans),
  );
}
