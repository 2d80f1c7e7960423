// What several views show.

import { h } from "../dom.js";
import { PHASES } from "../phases.js";
import { ago, shortRevision } from "./format.js";
import { icon } from "./icons.js";

/**
 * @import { Child, View } from "../dom.js"
 * @import { Advice, Counts, Phase } from "../types.js"
 * @import { Loaded } from "../visit.js"
 */

const COPIED_MS = 1500;

/** @type {Record<string, { sign: string, label: string, tone: string } | undefined>} */
export const ACTIONS = {
  delete: { sign: "−", label: "destroy", tone: "bad" },
  replace: { sign: "±", label: "replace", tone: "bad" },
  forget: { sign: "·", label: "forget", tone: "drift" },
  update: { sign: "~", label: "update", tone: "ask" },
  create: { sign: "+", label: "create", tone: "good" },
  import: { sign: "←", label: "import", tone: "busy" },
  move: { sign: "→", label: "move", tone: "busy" },
  read: { sign: "≤", label: "read", tone: "quiet" },
};

/** @type {[keyof Counts, string][]} */
const COUNTED = [
  ["add", "create"],
  ["change", "update"],
  ["destroy", "delete"],
  ["import", "import"],
  ["move", "move"],
  ["forget", "forget"],
];

/** @param {{ label: string, tone: string, icon: string }} look */
export function badge(look) {
  return h("span.badge", { class: look.tone }, icon(look.icon), look.label);
}

/** @param {Phase} phase */
export function phaseBadge(phase) {
  return badge(PHASES[phase]);
}

/** @param {string | null} action */
export function actionTag(action) {
  const { sign, label, tone } = ACTIONS[action ?? ""] ?? { sign: "?", label: action ?? "change", tone: "quiet" };
  return h("span.action", { class: tone }, h("span", { "aria-hidden": true }, sign), label);
}

/** @param {Counts | null} all */
export function counts(all) {
  const marks = COUNTED.map(([name, action]) => {
    const [count, look] = [all?.[name], ACTIONS[action]];
    const title = `${count} to ${name}`;
    return count ? h("span", { class: look?.tone, title, role: "img", "aria-label": title }, look?.sign, count) : null;
  });
  return h("span.counts", null, marks);
}

/** @param {string | null} at */
export function time(at) {
  return at ? h("time", { datetime: at, title: new Date(at).toLocaleString() }, ago(at)) : "never";
}

/** @param {string | null} full */
export function revision(full) {
  return full ? h("code", { title: full }, shortRevision(full)) : "";
}

/** @param {string} line */
export function command(line) {
  /** @param {MouseEvent & { currentTarget: HTMLElement }} event */
  const onclick = async ({ currentTarget }) => {
    await navigator.clipboard.writeText(line);
    currentTarget.dataset.copied = "";
    setTimeout(() => delete currentTarget.dataset.copied, COPIED_MS);
  };
  const button = h("button", { onclick, title: "Copy", "aria-label": "Copy the command" }, icon("copy"), icon("tick"));
  return h("span.command", null, h("code", null, line), button);
}

/** @param {Advice} advice */
export function adviceItem(advice) {
  return h("li", null, advice.text, advice.command ? command(advice.command) : null);
}

/** @param {string} tone @param {Child[]} children */
export function notice(tone, ...children) {
  const isTrouble = tone === "bad" || tone === "ask";
  const mark = icon(isTrouble ? "warning" : tone === "good" ? "check" : "clock");
  return h("div.notice", { class: tone, role: isTrouble ? "alert" : "status" }, mark, ...children);
}

/** @param {string} freeze */
export function freezeNotice(freeze) {
  return notice("busy", `No apply begins, as ${freeze}.`);
}

/** @param {string} mark @param {string} heading @param {Child[]} text */
export function empty(mark, heading, ...text) {
  return h("div.empty", null, icon(mark), h("h2", null, heading), h("p", null, ...text));
}

export function loading() {
  return h("div.empty.loading", { role: "status", "aria-label": "Loading" }, icon("spinner"));
}

/** @template T @param {Loaded<T>} part @param {(value: T) => View} view */
export function whenLoaded({ value, error }, view) {
  const content = value !== undefined ? view(value) : !error && loading();
  return h("div.stack", null, error ? notice("bad", error) : null, h("div", { key: "content" }, content));
}

/** @param {string[]} headings @param {View[]} rows */
export function table(headings, rows) {
  const cells = headings.map((heading) => h("th", { scope: "col" }, heading));
  return h("div.card.scrolls", null, h("table", null, h("thead", null, h("tr", null, cells)), h("tbody", null, rows)));
}
