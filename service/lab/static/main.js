// The entry point.

import { AnalyticsView } from "./analytics-view.js";
import { addListener } from "./dom.js";
import { ExperimentsView } from "./experiments-view.js";
import { Lab } from "./lab.js";
import { SearchView } from "./search-view.js";

function initThemeToggle() {
  const { style } = document.documentElement;
  style.colorScheme = localStorage.getItem("alphafuse.theme") ?? "";
  addListener("theme", "click", () => {
    const isDark = style.colorScheme
      ? style.colorScheme === "dark"
      : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
    localStorage.setItem("alphafuse.theme", style.colorScheme);
  });
}

initThemeToggle();
const lab = new Lab();
lab.start({ search: new SearchView(lab), analytics: new AnalyticsView(lab), experiments: new ExperimentsView(lab) });
