// The search and the filters that the overview and the graph share.

import { h } from "../dom.js";
import { GROUPS } from "../phases.js";
import { setFilters, state } from "../state.js";
import { icon } from "./icons.js";
import { empty } from "./pieces.js";

/** @import { Row } from "../types.js" */

/** The objects that pass the filters, and the controls for them. */
export function filtered() {
  const found = state.fleet.search(state.filters);
  const group = GROUPS.find(({ id }) => id === state.filters.get("show"));
  return { rows: group ? found.filter(group.has) : found, controls: [tiles(found), toolbar()] };
}

export function noMatch() {
  const onclick = () => setFilters({ q: "", ns: "", show: "" });
  return empty("search", "Nothing matches", h("button.button", { onclick }, "Clear the filters"));
}

/** @param {Row[]} rows */
function tiles(rows) {
  const all = GROUPS.map(({ id, label, tone, has }) => {
    const [count, isChosen] = [rows.filter(has).length, state.filters.get("show") === id];
    const onclick = () => setFilters({ show: isChosen ? "" : id });
    const props = { class: `${tone} ${count ? "" : "none"}`, "aria-pressed": isChosen, onclick };
    return h(
      "button.tile",
      props,
      h("span", null, h("span.dot"), label),
      h("strong", null, count.toLocaleString("en")),
    );
  });
  return h("div.tiles", { role: "group", "aria-label": "Filter by state" }, all);
}

function toolbar() {
  const [words, chosen] = [state.filters.get("q") ?? "", state.filters.get("ns") ?? ""];
  const search = h("input", {
    type: "search",
    value: words,
    placeholder: "Search names, labels, paths, revisions and messages",
    spellcheck: "false",
    "aria-label": "Search",
    "data-key": "/",
    oninput: (event) => setFilters({ q: event.target.value }),
  });
  const names = [...new Set(["", ...state.fleet.namespaces(), chosen])];
  const namespace = h(
    "select",
    { value: chosen, "aria-label": "Namespace", onchange: (event) => setFilters({ ns: event.target.value }) },
    names.map((name) => h("option", { key: name, value: name }, name || "All namespaces")),
  );
  const box = h("label.search", null, icon("search"), search, h("kbd", { "aria-hidden": true }, "/"));
  return h("div.toolbar", null, box, names.length > 2 && h("div.chooser", null, namespace, icon("chevron")));
}
