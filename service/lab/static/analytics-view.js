// The analytics view: totals, query tables and the click rate by position, from the query log.

import { buildPath, fetchJson, LatestRequest } from "./api.js";
import {
  addListener,
  createBar,
  createButton,
  createElement,
  createIsolatedText,
  createMetricList,
  createTable,
  getElement,
  Notice,
} from "./dom.js";
import { formatNumber, formatRatio } from "./format.js";

const MESSAGE_BY_STATUS = {
  403: "Analytics needs an admin key, because the query log holds what shoppers typed.",
  409: "This server keeps no query log. Start it with `alphafuse serve --query-log` to collect analytics.",
};
const FORMAT_BY_COLUMN = {
  Searches: (row) => formatNumber(row.searches),
  Clients: (row) => formatNumber(row.clients),
  "No hits": (row) => formatRatio(row.no_hit_searches, row.searches),
  Clicked: (row) => formatRatio(row.clicked_searches, row.searches),
  "Added to cart": (row) => formatRatio(row.cart_searches, row.searches),
  Purchased: (row) => formatRatio(row.purchase_searches, row.searches),
};

const renderTablePanel = (id, title, headers, rows) =>
  createElement(
    "section",
    { id, class: "panel" },
    createElement("h3", {}, title),
    rows.length
      ? createElement("div", { class: "table-scroll" }, createTable(headers, rows))
      : createElement("p", { class: "hint" }, "None in this period."),
  );

function renderPositions(positions) {
  const maxRate = Math.max(...positions.map((row) => row.click_rate)) || 1;
  const rows = positions.map(({ position, impressions, clicks, click_rate: rate }) => [
    ...[position, impressions, clicks].map(formatNumber),
    createElement("div", { class: "rate" }, createBar(["final", 0, rate / maxRate]), formatRatio(rate)),
  ]);
  const headers = ["Position", "Impressions", "Clicks", "Click rate"];
  return renderTablePanel("positions", "Click rate by position", headers, rows);
}

export class AnalyticsView {
  #lab;
  #request = new LatestRequest();
  #notice = new Notice("analytics-status");

  constructor(lab) {
    this.#lab = lab;
    for (const id of ["days", "query-count"]) addListener(id, "change", () => lab.reload());
    addListener("analytics-refresh", "click", () => lab.reload());
    lab.addEventListener("indexchange", () => {
      this.#request.abort();
      this.#showMessage("");
    });
  }

  async refresh() {
    const signal = this.#request.renewSignal();
    const days = getElement("days").value;
    const parameters = new URLSearchParams({ size: getElement("query-count").value, ...(days && { days }) });
    if (!getElement("analytics").hasChildNodes()) this.#showMessage("Loading…", "busy");
    try {
      const path = `${buildPath(this.#lab.index, "_analytics")}?${parameters}`;
      this.#showAnalytics(await fetchJson("GET", path, undefined, signal));
    } catch (error) {
      if (signal.aborted) return;
      const message = MESSAGE_BY_STATUS[error.status];
      this.#showMessage(message ?? error.message, message ? "warning" : "error");
    }
  }

  #showMessage(text, className) {
    this.#notice.showText(text, className);
    getElement("analytics").replaceChildren();
  }

  #showAnalytics(analytics) {
    const isEnabled = this.#lab.indexInfo.is_query_log_enabled;
    this.#notice.showText(isEnabled ? "" : "The query log is off, so no new searches are counted.");
    if (isEnabled && !analytics.searches)
      return this.#showMessage("No search was logged in this period. The lab's own searches are never logged.");
    getElement("analytics").replaceChildren(
      createMetricList(Object.entries(FORMAT_BY_COLUMN).map(([label, format]) => [label, format(analytics)])),
      this.#renderQueries("top-queries", "Top queries", analytics.top_queries, ["Searches", "Clicked", "Purchased"]),
      renderPositions(analytics.positions),
      this.#renderQueries("no-hit-queries", "Queries with no hits", analytics.no_hit_queries, ["Searches", "No hits"]),
      this.#renderQueries("no-click-queries", "Queries with no clicks", analytics.no_click_queries, [
        "Searches",
        "Clients",
      ]),
    );
  }

  #renderQueries(id, title, queries, columns) {
    const rows = queries.map((row) => [
      createButton(
        { class: "link", title: "Search for this query" },
        () => {
          this.#lab.navigate({ view: null, q: row.query });
          getElement("text").focus();
        },
        createIsolatedText(row.query),
      ),
      ...columns.map((column) => FORMAT_BY_COLUMN[column](row)),
    ]);
    return renderTablePanel(id, title, ["Query", ...columns], rows);
  }
}
