// Past runs, and one run's progress and log.

import { h } from "../dom.js";
import { tabLink } from "../route.js";
import { state } from "../state.js";
import { duration, plural, secondsBetween } from "./format.js";
import { icon } from "./icons.js";
import { actionTag, badge, counts, empty, revision, table, time } from "./pieces.js";

/** @import { Log, Run } from "../types.js" */

/** Of runs, and of the resources in one. @type {Record<string, { label: string, tone: string, icon: string } | undefined>} */
const LOOKS = {
  Pending: { label: "Pending", tone: "quiet", icon: "clock" },
  Running: { label: "Running", tone: "busy", icon: "spinner" },
  NoChanges: { label: "No changes", tone: "quiet", icon: "check" },
  Planned: { label: "Planned", tone: "quiet", icon: "eye" },
  Applied: { label: "Applied", tone: "good", icon: "check" },
  Done: { label: "Done", tone: "good", icon: "check" },
  Failed: { label: "Failed", tone: "bad", icon: "cross" },
  Cancelled: { label: "Cancelled", tone: "ask", icon: "stop" },
  Interrupted: { label: "Interrupted", tone: "bad", icon: "warning" },
};

/** @type {[RegExp, string][]} */
const STANDS_OUT = [
  [/^\$ /, "prompt"],
  [/^\W*Error: /, "error"],
  [/^\W*Warning: /, "warning"],
  [/^(Apply complete|Destroy complete|No changes|Plan: )/, "result"],
];

/** @param {string} word */
function look(word) {
  return LOOKS[word] ?? { label: word, tone: "quiet", icon: "clock" };
}

/** @param {Run} run */
function kind({ kind, destroy, drift, oneOff }) {
  return kind + (destroy ? " to destroy" : drift ? " for drift" : oneOff ? ", one-off" : "");
}

/** @param {Run} run */
function took(run) {
  return duration(secondsBetween(run.startedAt, run.endedAt));
}

/** @param {string} key @param {Run[]} runs */
export function historyTab(key, runs) {
  if (runs.length === 0) return empty("clock", "No runs yet", "Plans and applies are listed here, with their logs.");
  const rows = runs.map((run) => {
    const href = `${tabLink(key, "logs")}?run=${encodeURIComponent(run.id)}`;
    const tries = run.repeats > 0 && h("small", null, `after ${plural(run.repeats, "more failure")}`);
    const { who, at } = run.approval ?? {};
    return h(
      "tr",
      { key: run.id },
      h("td", { title: run.message }, badge(look(run.outcome)), tries),
      h("td", null, h("a", { href, "data-item": run.id }, kind(run)), h("small", null, h("code", null, run.plan))),
      h("td", null, counts(run.counts)),
      h("td", null, revision(run.revision)),
      h("td", null, who ?? run.approvedBy, h("small", null, who && `${run.approvedBy} `, at && time(at))),
      h("td", null, time(run.startedAt), h("small", null, `took ${took(run)}`)),
    );
  });
  return table(["Outcome", "Run", "Changes", "Revision", "Approved by", "Started"], rows);
}

/** @param {string} key @param {Log | null} log */
export function logsTab(key, log) {
  const newest = state.route.query.has("run") && h("a", { href: tabLink(key, "logs") }, "Follow the newest run");
  if (!log)
    return empty(
      "clock",
      newest ? "That run is no longer kept" : "No runs yet",
      newest || "A log shows here as it is written.",
    );
  const { run, text } = log;
  const about = [
    run.plan && h("code", null, run.plan),
    revision(run.revision),
    time(run.startedAt),
    h("span", null, took(run)),
  ];
  const silence = run.outcome === "Running" ? "Nothing has been printed yet." : "Its log is no longer kept.";
  return h(
    "div.stack",
    { key: run.id },
    h("div.subject", null, h("h2", null, kind(run)), badge(look(run.outcome)), about, newest),
    log.resources.length > 0 && progress(log),
    h("pre.log", { tabindex: 0, "data-follows": true, "aria-label": "Log" }, lines(text || run.message || silence)),
  );
}

/** @param {Log} log */
function progress({ resources, done, total }) {
  const items = resources.map(({ address, action, phase, seconds }) => {
    const mark = h("span", { class: look(phase).tone, role: "img", "aria-label": phase }, icon(look(phase).icon));
    const spent = h("span.muted", null, phase === "Pending" ? "" : duration(seconds));
    return h("li", null, mark, actionTag(action), h("code", null, address), spent);
  });
  const more = total > resources.length ? `, ${resources.length} listed` : "";
  const bar = h("progress", { max: total, value: done, "aria-label": "Resources done" });
  const header = h("header", null, `${done} of ${plural(total, "resource")} done${more}`, bar);
  return h("div.card.progress", { key: "progress" }, header, h("ul", { tabindex: 0 }, items));
}

/** @param {string} text */
function lines(text) {
  const all = text.replace(/^\n+/, "").trimEnd().split(/\r?\n/);
  return all.map((line) => h("span", { class: STANDS_OUT.find(([pattern]) => pattern.test(line))?.[1] }, `${line}\n`));
}
