// A plan as a diff that folds, with what is destroyed or replaced first.

import { h } from "../dom.js";
import { update } from "../state.js";
import { plural } from "./format.js";
import { icon } from "./icons.js";
import { ACTIONS, actionTag, counts, empty, notice, revision, time } from "./pieces.js";

/**
 * @import { View } from "../dom.js"
 * @import { Plan, Section } from "../types.js"
 * @import { Visit } from "../visit.js"
 */

/** Sections begin unfolded, in their order, until this many lines are shown. */
const LINES_AT_FIRST = 600;
const ORDER = Object.keys(ACTIONS);

/** So that a redraw costs little in a plan of thousands. @type {WeakMap<Section, { isOpen: boolean, view: View }>} */
const drawn = new WeakMap();

/** @param {Section} section */
export function isDestructive({ kind, action }) {
  return kind === "change" && (action === "delete" || action === "replace");
}

/** @param {Visit} visit @param {Plan | null} newest */
export function planTab(visit, newest) {
  const plan = visit.reading;
  if (!plan) return empty("check", "No plan is waiting", "When the code or the infrastructure changes, it shows here.");
  const about = [revision(plan.revision), plan.foundAt && time(plan.foundAt)];
  return h(
    "div.stack",
    { key: plan.id },
    plan.id !== newest?.id && outdated(visit, plan, newest),
    h("div.subject", { key: "subject" }, h("h2", null, h("code", null, plan.id)), counts(plan.counts), about),
    plan.unreadable === null ? diff(visit, plan) : notice("ask", `Its changes can't be shown: ${plan.unreadable}`),
  );
}

/** @param {Visit} visit @param {Plan} plan @param {Plan | null} newest */
function outdated(visit, plan, newest) {
  if (!newest) {
    const isApplied = visit.parts.detail.value?.lastApplied === plan.id;
    return isApplied ? notice("good", "This plan has been applied.") : notice("busy", "This plan no longer waits.");
  }
  const button = h("button.button", { onclick: () => update(() => visit.read(newest)) }, "Show the new plan");
  return notice("ask", h("span", null, `The plan changed while you were reading. It is now ${newest.id}.`), button);
}

/** Resources by their action, then outputs, then changes from outside. @param {Section} a @param {Section} b */
export function byWeight(a, b) {
  return rank(a) - rank(b);
}

/** @param {Section} section */
function rank({ kind, action }) {
  return kind === "change" ? ORDER.indexOf(action ?? "") : ORDER.length + (kind === "drift" ? 1 : 0);
}

/** @param {Visit} visit @param {Plan} plan */
function diff(visit, plan) {
  const changes = plan.sections.filter(({ kind }) => kind !== "prose" && kind !== "summary");
  const all = changes.sort(byWeight).map((section, place) => ({ section, place }));
  const chosen = all.filter(
    ({ section }) => !visit.only || (section.kind === "change" && section.action === visit.only),
  );
  let room = LINES_AT_FIRST;
  const folds = chosen.map(({ section, place }) => {
    const isOpenAtFirst = room > 0 && section.kind !== "drift";
    room -= section.lines.length;
    return { section, place, isOpen: visit.folds.get(place) ?? isOpenAtFirst };
  });
  const isAllOpen = folds.every(({ isOpen }) => isOpen);
  const toggleAll = () => update(() => folds.forEach(({ place }) => visit.folds.set(place, !isAllOpen)));
  const toggle = h("button.link", { onclick: toggleAll, "data-key": "e" }, isAllOpen ? "Fold all" : "Unfold all");
  return h(
    "div.stack.tight",
    { key: "diff" },
    warning(plan),
    h("div.chips", { key: "chips" }, chips(visit, changes), toggle),
    folds.map(({ section, place, isOpen }) => remembered(visit, section, place, isOpen)),
    remarks(plan),
  );
}

/** @param {Plan} plan */
function warning({ sections, isDestroy }) {
  const doomed = sections.filter(isDestructive);
  const [destroyed, replaced] = ["delete", "replace"].map(
    (action) => doomed.filter((it) => it.action === action).length,
  );
  const parts = [
    destroyed && `destroys ${plural(destroyed, "resource")}`,
    replaced && `replaces ${plural(replaced, "resource")}`,
  ];
  const text = isDestroy ? "destroys everything that this object manages" : parts.filter(Boolean).join(" and ");
  return text ? notice("bad", h("strong", null, `This plan ${text}.`)) : null;
}

/** @param {Visit} visit @param {Section[]} sections */
function chips(visit, sections) {
  return ORDER.map((action) => {
    const count = sections.filter((it) => it.kind === "change" && it.action === action).length;
    const onclick = () => update(() => (visit.only = visit.only === action ? null : action));
    const props = { class: ACTIONS[action]?.tone, "aria-pressed": visit.only === action, onclick };
    return count > 0 && h("button.chip", props, h("strong", null, count), ` to ${ACTIONS[action]?.label}`);
  });
}

/** @type {typeof fold} */
function remembered(visit, section, place, isOpen) {
  const known = drawn.get(section);
  const view = known?.isOpen === isOpen ? known.view : fold(visit, section, place, isOpen);
  drawn.set(section, { isOpen, view });
  return view;
}

/** @param {Visit} visit @param {Section} section @param {number} place @param {boolean} isOpen @returns {View} */
function fold(visit, section, place, isOpen) {
  const onclick = () => update(() => visit.folds.set(place, !isOpen));
  const tag = section.kind === "change" ? actionTag(section.action) : null;
  const remark = section.kind === "drift" ? h("span.action.drift", null, "changed outside") : null;
  const name = section.address === null ? h("strong", null, "Outputs") : h("code", null, section.address);
  return h(
    "article.fold.card",
    { key: place, class: isDestructive(section) && "destructive" },
    h("button", { onclick, "aria-expanded": isOpen, "data-item": place }, icon("chevron"), tag ?? remark, name),
    isOpen && lines(section),
  );
}

/** @param {Section} section */
function lines(section) {
  const all = section.lines.slice(0, section.lines.findLastIndex(({ text }) => text.trim()) + 1);
  const spans = all.map(({ kind, text }) => h("span", { class: kind }, `${text}\n`));
  return h("pre.diff", null, h("code", null, spans));
}

/** Warnings are among them, and nothing of a plan may be out of reach. @param {Plan} plan */
function remarks({ sections }) {
  const rest = sections.filter(({ kind }) => kind === "prose" || kind === "summary").flatMap(({ lines }) => lines);
  const text = rest
    .map((line) => line.text)
    .join("\n")
    .trim();
  const hasWarning = /^\W*Warning: /m.test(text);
  const summary = h(
    "summary",
    null,
    hasWarning ? "Warnings and the rest of the CLI's output" : "The rest of the CLI's output",
  );
  return text ? h("details.remarks", { open: hasWarning }, summary, h("pre.card", null, text)) : null;
}
