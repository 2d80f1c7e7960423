// One object: where it stands, what can be done, and its tabs.

import { replan, setSuspended } from "../actions.js";
import { h } from "../dom.js";
import { PHASES } from "../phases.js";
import { linkTo, tabLink, TABS } from "../route.js";
import { state, update } from "../state.js";
import { driftTab } from "./drift.js";
import { dependenciesTab } from "./graph.js";
import { icon } from "./icons.js";
import { adviceItem, empty, freezeNotice, notice, phaseBadge, revision, time, whenLoaded } from "./pieces.js";
import { planTab } from "./plan.js";
import { historyTab, logsTab } from "./runs.js";
import { stateTab } from "./versions.js";

/**
 * @import { Child, View } from "../dom.js"
 * @import { Advice, Detail, Row } from "../types.js"
 * @import { Visit } from "../visit.js"
 */

/** @type {Record<string, (visit: Visit) => View>} */
const VIEWS = {
  plan: (visit) => whenLoaded(visit.parts.plan, (newest) => planTab(visit, newest)),
  drift: (visit) => whenLoaded(visit.parts.drift, driftTab),
  logs: (visit) => whenLoaded(visit.parts.log, (log) => logsTab(visit.key, log)),
  history: (visit) => whenLoaded(visit.parts.runs, (runs) => historyTab(visit.key, runs)),
  state: (visit) => whenLoaded(visit.parts.versions, stateTab),
  dependencies: (visit) => dependenciesTab(visit.key),
};

const VERBS_WITH_BUTTONS = ["approve", "resume"];
const TAB_OF_VERB = new Map([
  ["plan", "plan"],
  ["drift", "drift"],
  ["logs", "logs"],
  ["history", "history"],
  ["state history", "state"],
]);

/** @param {Visit} visit */
export function objectPage(visit) {
  const back = h("a", { href: linkTo("/", state.filters), "data-key": "Escape" }, "Overview");
  const listed = state.fleet.byKey.get(visit.key);
  if (!listed)
    return empty("search", `${visit.key} is not here`, "It was deleted, or never made. Back to the ", back, ".");
  const { value: detail, error } = visit.parts.detail;
  const [row, [namespace, name]] = [detail?.row ?? listed, visit.key.split("/")];
  const neighbours = h("a", { href: linkTo("/", new URLSearchParams({ ns: namespace })) }, namespace);
  const { tab } = state.route;
  return h(
    "div.stack",
    { key: visit.key },
    h("nav.crumbs", { "aria-label": "Breadcrumbs" }, back, icon("chevron"), neighbours),
    h("div.title", null, h("h1", null, name), phaseBadge(row.phase), detail && buttons(visit, detail)),
    h(
      "div.columns",
      { key: "columns" },
      h(
        "div.stack",
        null,
        error ? notice("bad", error) : null,
        visit.notice && notice(visit.notice.tone, visit.notice.text),
        detail?.freezes.map(freezeNotice),
        situation(row, detail),
        tabs(row),
        h("section", { key: tab, "aria-label": tab }, VIEWS[tab](visit)),
      ),
      detail && facts(detail),
    ),
  );
}

/** @param {Visit} visit @param {Detail} detail */
function buttons(visit, { approvable, forbidden, isSuspended }) {
  const disabled = forbidden !== null || visit.isActing;
  const toggle = () => setSuspended(visit, !isSuspended);
  return h(
    "div.buttons",
    { title: forbidden },
    h("button.button", { disabled: disabled || isSuspended, onclick: () => replan(visit) }, icon("refresh"), "Replan"),
    h(
      "button.button",
      { disabled, onclick: toggle },
      isSuspended ? [icon("play"), "Resume"] : [icon("pause"), "Suspend"],
    ),
    approvable !== null && approval(visit, approvable, disabled),
  );
}

/** A plan is approved only while it is on the screen. @param {Visit} visit @param {string} id @param {boolean} disabled */
function approval(visit, id, disabled) {
  if (state.route.tab !== "plan") {
    return h("a.button.primary", { href: tabLink(visit.key, "plan"), "data-key": "a" }, icon("eye"), "Review the plan");
  }
  const plan = visit.reading;
  const onclick = () => plan && update(() => (state.dialog = { kind: "approve", visit, plan }));
  const props = { key: "approve", disabled: disabled || plan?.id !== id, "data-key": "a", onclick };
  return h("button.button.primary", props, icon("tick"), "Approve…");
}

/** @param {Row} row @param {Detail | undefined} detail */
function situation(row, detail) {
  const [headline, ...rest] = (detail?.message ?? row.headline).split("\n");
  const items = (detail?.advice ?? []).map((advice) => step(row, advice)).filter(Boolean);
  return h(
    "div.situation",
    { key: "situation", class: PHASES[row.phase].tone, role: "status" },
    h("strong", null, headline),
    rest.length > 0 && h("pre", { tabindex: 0 }, rest.join("\n").trim()),
    items.length > 0 && h("ul", null, items),
    detail?.forbidden ? h("p.muted", null, icon("lock"), `Read only: ${detail.forbidden}`) : null,
  );
}

/** What this page can do is not given as a command. @param {Row} row @param {Advice} advice */
function step(row, advice) {
  const verb = /furrow ((?:state )?\S+)/.exec(advice.command ?? "")?.[1] ?? "";
  const tab = TAB_OF_VERB.get(verb);
  if (VERBS_WITH_BUTTONS.includes(verb) || tab === state.route.tab) return null;
  return tab ? h("li", null, h("a", { href: tabLink(row.key, tab) }, advice.text)) : adviceItem(advice);
}

/** @param {Row} row */
function tabs(row) {
  /** @type {Record<string, Child>} */
  const marks = {
    plan: row.plan ? h("span.dot.ask") : null,
    drift: row.drifted > 0 && h("span.number.drift", null, row.drifted),
    logs: PHASES[row.phase].icon === "spinner" && h("span.dot.busy"),
  };
  const links = TABS.map((tab, place) => {
    const props = {
      href: tabLink(row.key, tab),
      "data-key": place + 1,
      "aria-current": tab === state.route.tab && "page",
    };
    return h("a", props, tab[0].toUpperCase() + tab.slice(1), marks[tab]);
  });
  return h("nav.tabs", { "aria-label": "Tabs" }, links);
}

/** @param {Detail} detail */
function facts({ row, approval, interval, workspace, outputs, conditions }) {
  /** @param {string[]} words */
  const chips = (words) => words.length > 0 && words.map((word) => h("code.chip", null, word));
  /** @type {[string, Child][]} */
  const all = [
    ["Source", row.source],
    ["Path", h("code", null, row.path)],
    ["Applied revision", revision(row.revision)],
    ["Approval", approval],
    ["Last check", [time(row.checkedAt), interval && `, every ${interval}`]],
    ["Workspace", workspace !== "default" && workspace],
    ["Outputs", chips(outputs)],
    ["Labels", chips(row.labels)],
  ];
  const pairs = all.filter(([, value]) => value).map(([term, value]) => [h("dt", null, term), h("dd", null, value)]);
  const states = conditions.map(({ type, status, reason, message }) =>
    h(
      "details",
      { key: type },
      h("summary", null, type, h("span.muted", null, status)),
      h("p", null, `${reason}: ${message}`),
    ),
  );
  return h(
    "aside.facts",
    null,
    h("dl", null, pairs, states.length > 0 && [h("dt", null, "Conditions"), h("dd", null, states)]),
  );
}
