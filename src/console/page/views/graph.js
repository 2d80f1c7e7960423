// `dependsOn` as a picture: of all objects, or of one with all that it needs and all that needs it.

import { h } from "../dom.js";
import { layOut, NODE_HEIGHT, reach, reversed } from "../layout.js";
import { PHASES } from "../phases.js";
import { rowLink } from "../route.js";
import { state } from "../state.js";
import { filtered, noMatch } from "./filters.js";
import { plural } from "./format.js";
import { icon } from "./icons.js";
import { empty } from "./pieces.js";

/** @import { Edge, Links, Slot } from "../layout.js" */

const NODE_WIDTH = 204;
const COLUMN_WIDTH = NODE_WIDTH + 64;
const MARGIN = 20;
const MOST_NODES = 300;
const LONGEST_NAME = 20;
const LONGEST_CAPTION = 28;

export function graphPage() {
  const { rows, controls } = filtered();
  const [needs, neededBy] = links();
  const linked = rows.filter((row) => row.dependsOn.length || neededBy.has(row.key));
  const matches = new Set(rows.map((row) => row.key));
  const pictures = [];
  const seen = new Set();
  for (const { key } of linked) {
    if (seen.has(key) || seen.size >= MOST_NODES) continue;
    const keys = nearest(reach(key, needs, neededBy));
    keys.forEach((it) => seen.add(it));
    pictures.push(picture(keys, needs, state.filters.size ? matches : keys));
  }
  const [unseen, alone] = [linked.filter((row) => !seen.has(row.key)).length, rows.length - linked.length];
  return h(
    "div.stack",
    { key: "graph" },
    h("div.masthead", null, h("h1", null, "Dependencies"), h("span.muted", null, "Applied from left to right")),
    controls,
    rows.length === 0 ? noMatch() : pictures.length ? pictures : noDependencies("None of these objects"),
    unseen > 0 && h("p.muted", null, `There is no room for ${plural(unseen, "more object")}. Search to see them.`),
    alone > 0 && linked.length > 0 && h("p.muted", null, `Left out: ${plural(alone, "object")} with no dependencies.`),
  );
}

/** @param {string} key */
export function dependenciesTab(key) {
  const [needs, neededBy] = links();
  const all = new Set([...reach(key, needs), ...reach(key, neededBy)]);
  if (all.size === 1 && !needs.get(key)?.length) return noDependencies("No other object");
  const keys = nearest(all);
  const rest = all.size > keys.size && h("p.muted", null, `Left out: ${plural(all.size - keys.size, "more object")}.`);
  return h("div.stack", null, picture(keys, needs, keys, key), rest);
}

/** @param {string} subject */
function noDependencies(subject) {
  return empty("arrow", "No dependencies", `${subject} is linked by `, h("code", null, "spec.dependsOn"), ".");
}

function links() {
  const needs = new Map(state.fleet.rows.map((row) => [row.key, row.dependsOn]));
  return [needs, reversed(needs)];
}

/** @param {Set<string>} keys in the order in which they were reached */
function nearest(keys) {
  return new Set([...keys].slice(0, MOST_NODES));
}

/** @param {Set<string>} keys @param {Links} needs @param {Set<string>} matches @param {string} [current] */
function picture(keys, needs, matches, current) {
  const { nodes, edges, columns, height } = layOut(keys, needs);
  const size = { width: (columns - 1) * COLUMN_WIDTH + NODE_WIDTH + 2 * MARGIN, height: height + 2 * MARGIN };
  const inOrder = [...nodes].sort(([, a], [, b]) => a.column - b.column || a.y - b.y);
  const drawing = h(
    "svg",
    { ...size, viewBox: `${-MARGIN} ${-MARGIN} ${size.width} ${size.height}`, role: "group" },
    edges.map(arrow),
    inOrder.map(([key, slot]) => node(key, slot, matches.has(key), key === current)),
  );
  return h("div.graph.card", { key: inOrder[0][0] }, drawing);
}

/** @param {Edge} edge */
function arrow({ from, to, slots }) {
  const [start, end] = [slots[0], slots[slots.length - 1]];
  const bend = (COLUMN_WIDTH - NODE_WIDTH) / 2;
  const curves = slots.slice(1).map((slot, place) => {
    const [before, x] = [slots[place], slot.column * COLUMN_WIDTH];
    const lane = slot.key ? "" : `h${NODE_WIDTH}`;
    return `C${before.column * COLUMN_WIDTH + NODE_WIDTH + bend} ${before.y} ${x - bend} ${slot.y} ${x} ${slot.y}${lane}`;
  });
  // An edge that closes a cycle goes back over the top.
  const [left, right, top] = [end.column * COLUMN_WIDTH, start.column * COLUMN_WIDTH + NODE_WIDTH, -MARGIN / 2];
  const isBack = start.column >= end.column;
  const path = isBack ? `h${-top}V${top}H${left + 1.5 * top}V${end.y}H${left}` : curves.join("");
  const tone = isBack ? "bad" : state.fleet.byKey.get(from)?.phase === "Ready" ? "" : "blocked";
  const line = h("path.edge", { class: tone, d: `M${right} ${start.y}${path}` });
  const tip = h("path.tip", { class: tone, d: `M${left} ${end.y}l-7 -4v8z` });
  return h("g", null, h("title", null, `${to} depends on ${from}`), line, tip);
}

/** @param {string} key @param {Slot} slot @param {boolean} isMatch @param {boolean} isCurrent */
function node(key, slot, isMatch, isCurrent) {
  const [row, [namespace, name]] = [state.fleet.byKey.get(key), key.split("/")];
  const look = row ? PHASES[row.phase] : { label: "Not found here", tone: "quiet absent", icon: "help" };
  const props = {
    key,
    class: `${look.tone} ${isMatch ? "" : "dim"}`,
    href: row && rowLink(row),
    transform: `translate(${slot.column * COLUMN_WIDTH} ${slot.y - NODE_HEIGHT / 2})`,
    "aria-current": isCurrent ? "true" : null,
    "data-item": row && key,
  };
  return h(
    "a.node",
    props,
    h("title", null, `${key}: ${row?.headline ?? look.label}`),
    h("rect", { width: NODE_WIDTH, height: NODE_HEIGHT, rx: 9 }),
    icon(look.icon, { x: 13, y: 18 }),
    h("text.name", { x: 39, y: 22 }, cut(name, LONGEST_NAME)),
    h(
      "text.caption",
      { x: 39, y: 39 },
      h("tspan", null, look.label),
      cut(` · ${namespace}`, LONGEST_CAPTION - look.label.length),
    ),
  );
}

/** @param {string} text @param {number} limit */
function cut(text, limit) {
  return text.length > limit ? `${text.slice(0, limit - 1)}…` : text;
}
