// Every object, with what needs a person first.

import { h } from "../dom.js";
import { PHASES } from "../phases.js";
import { rowLink } from "../route.js";
import { PAGE, state, update } from "../state.js";
import { filtered, noMatch } from "./filters.js";
import { ago, plural } from "./format.js";
import { counts, empty, phaseBadge, revision, time } from "./pieces.js";

/**
 * @import { View } from "../dom.js"
 * @import { Row } from "../types.js"
 */

/** So that a redraw costs nothing for the rows that are as they were. @type {WeakMap<Row, { age: string | null, view: View }>} */
const drawn = new WeakMap();

export function overviewPage() {
  if (state.fleet.rows.length === 0) {
    const { namespace, selector } = state.session ?? {};
    const scope = `${selector ? `with ${selector} ` : ""}in ${namespace ? `the namespace ${namespace}` : "any namespace"}`;
    return empty("search", "No Terraform objects yet", `There are none ${scope}. They appear here as they are made.`);
  }
  const { rows, controls } = filtered();
  const left = rows.length - state.limit;
  const onclick = () => update(() => (state.limit += PAGE));
  return h(
    "div.stack",
    { key: "overview" },
    heading(),
    controls,
    rows.length ? h("div.rows.card", null, list(rows)) : noMatch(),
    left > 0 && h("button.button.more", { "data-more": true, onclick }, `${left.toLocaleString("en")} more`),
  );
}

function heading() {
  const { rows } = state.fleet;
  const waiting = rows.filter((row) => row.needsPerson).length;
  const text = waiting ? `${plural(waiting, "object")} need${waiting === 1 ? "s" : ""} you` : "Nothing needs you";
  const total = `${plural(rows.length, "object")} in ${plural(state.fleet.namespaces().length, "namespace")}`;
  return h("div.masthead", null, h("h1", null, text), h("span.muted", null, total));
}

/** @param {Row} row */
function shelfOf(row) {
  if (row.needsPerson) return "Needs you";
  return { busy: "In progress", good: "Ready" }[PHASES[row.phase].tone] ?? "Inactive";
}

/** Headings and rows are siblings, so that a row keeps the focus when it moves under another. @param {Row[]} rows */
function list(rows) {
  const shelves = Map.groupBy(rows, shelfOf);
  return rows.slice(0, state.limit).map((row) => {
    const [name, shelf] = [shelfOf(row), shelves.get(shelfOf(row)) ?? []];
    const size = h("span", null, shelf.length.toLocaleString("en"));
    return [shelf[0] === row && h("h2", { key: name }, name, size), remembered(row)];
  });
}

/** @param {Row} row */
function remembered(row) {
  const [known, age] = [drawn.get(row), row.checkedAt && ago(row.checkedAt)];
  const view = known?.age === age ? known.view : line(row);
  drawn.set(row, { age, view });
  return view;
}

/** @param {Row} row */
function line(row) {
  const [namespace, name] = row.key.split("/");
  const drift = row.drifted > 0 && h("span.action.drift", null, `${row.drifted} drifted`);
  return h(
    "a.row",
    { key: row.key, href: rowLink(row), "data-item": row.key },
    phaseBadge(row.phase),
    h("span.name", { title: row.key }, h("strong", null, name), h("small", null, namespace)),
    h("span.headline", { title: row.headline }, row.headline),
    h("span.changes", null, drift, counts(row.counts)),
    h("span.when", null, revision(row.revision), h("small", null, time(row.checkedAt))),
  );
}
