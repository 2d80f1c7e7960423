// The question before an approval, and the list of keys.

import { approve } from "../actions.js";
import { h } from "../dom.js";
import { SHORTCUTS } from "../keys.js";
import { state, update } from "../state.js";
import { actionTag, counts, freezeNotice, notice, revision } from "./pieces.js";
import { byWeight, isDestructive } from "./plan.js";

/**
 * @import { Child } from "../dom.js"
 * @import { Plan } from "../types.js"
 * @import { Visit } from "../visit.js"
 */

const close = () => update(() => (state.dialog = null));

export function dialog() {
  if (!state.dialog) return [];
  return [state.dialog.kind === "help" ? help() : approval(state.dialog.visit, state.dialog.plan)];
}

/** @param {string} heading @param {Child[]} children */
function modal(heading, ...children) {
  return h("dialog", { onclose: close, "aria-label": heading }, h("h2", null, heading), ...children);
}

/** It takes the focus, so that no second Enter approves. @param {string} label */
function dismissal(label) {
  return h("button.button", { autofocus: true, onclick: () => document.querySelector("dialog")?.close() }, label);
}

/** @param {Visit} visit @param {Plan} plan */
function approval(visit, plan) {
  const doomed = plan.sections.filter(isDestructive).sort(byWeight);
  const list = doomed.map(({ action, address }) => h("li", null, actionTag(action), h("code", null, address)));
  const isGrave = plan.isDestroy || Boolean(plan.counts?.destroy);
  const props = {
    class: isGrave ? "danger" : "primary",
    disabled: visit.isActing,
    onclick: () => approve(visit, plan),
  };
  // After its first line, the message says why the plan is held, or that a freeze will make it wait.
  const caveats = visit.parts.detail.value?.message.split("\n").slice(1).join("\n").trim();
  return modal(
    `Apply this plan to ${visit.key}?`,
    h("p.subject", null, h("code", null, plan.id), revision(plan.revision), counts(plan.counts)),
    caveats ? notice("ask", caveats) : null,
    visit.parts.detail.value?.freezes.map(freezeNotice),
    plan.isDestroy && notice("bad", "It destroys everything that this object manages."),
    plan.unreadable !== null && notice("ask", "Its changes could not be shown to you."),
    list.length > 0 && h("ul.doomed", { tabindex: 0, "aria-label": "What is destroyed" }, list),
    h("p.muted", null, "Only this plan is approved. If it changes before it is applied, nothing happens."),
    h("footer", null, dismissal("Cancel"), h("button.button", props, "Approve and apply")),
  );
}

function help() {
  const rows = SHORTCUTS.map(([keys, meaning]) => {
    const caps = keys.split(" ").map((key) => (key === "…" ? key : h("kbd", null, key)));
    return [h("dt", null, caps), h("dd", null, meaning)];
  });
  return modal("Keyboard shortcuts", h("dl.keys", null, rows), h("footer", null, dismissal("Close")));
}
