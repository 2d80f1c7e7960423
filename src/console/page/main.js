// Keeps the state in step with the server and the address, and the document in step with the state.

import { ask, asRefusal, reloadOnNewToken, takeToken } from "./api.js";
import { show } from "./dom.js";
import { onKey } from "./keys.js";
import { currentRoute } from "./route.js";
import { changes, PAGE, state, update } from "./state.js";
import { applyTheme } from "./theme.js";
import { frame, title } from "./views/frame.js";
import { Visit } from "./visit.js";

// The server answers from memory. A stream would take one of the six connections that all tabs share.
const POLL_MS = 500;
const AGES_MS = 5000;
const NEAR_END_PX = 40;

const root = /** @type {HTMLElement} */ (document.getElementById("app"));

function draw() {
  const log = document.querySelector("[data-follows]");
  const wasAtEnd = !log || log.scrollHeight - log.scrollTop - log.clientHeight < NEAR_END_PX;
  show(root, frame());
  document.title = title();
  const [follower, dialog] = [document.querySelector("[data-follows]"), document.querySelector("dialog")];
  if (wasAtEnd) follower?.scrollTo({ top: follower.scrollHeight });
  if (dialog && !dialog.open) dialog.showModal();
}

function refreshVisit() {
  const row = state.visit && state.fleet.byKey.get(state.visit.key);
  if (row && !document.hidden && !state.refusal) state.visit?.refresh(state.route, row.version);
}

function navigate() {
  takeToken();
  const [before, route] = [state.route, currentRoute()];
  Object.assign(state, { route, dialog: null });
  if (!route.key) state.filters = route.query;
  if (route.key && route.key === state.visit?.key) {
    state.visit.leaveTab();
    state.visit.notice = null;
  } else {
    state.visit = route.key ? new Visit(route.key, update) : null;
    scrollTo(0, 0);
  }
  update();
  refreshVisit();
  // Back in a list, the keyboard goes on from the object that was open.
  if (before.key && !route.key) root.querySelector(`[data-item="${before.key}"]`)?.closest("a")?.focus();
}

function showMoreNearTheEnd() {
  const end = document.querySelector("[data-more]")?.getBoundingClientRect();
  if (end && end.top < 2 * innerHeight) update(() => (state.limit += PAGE));
}

async function poll() {
  const before = state.refusal;
  try {
    state.session ??= await ask("session");
    const hasChanged = state.fleet.take(await ask(`fleet?since=${state.fleet.version}`));
    state.refusal = null;
    if (hasChanged || before) update();
    refreshVisit();
  } catch (error) {
    state.refusal = asRefusal(error);
    // The next server on this port may be for another cluster, and counts its versions anew.
    [state.session, state.fleet.version] = [null, 0];
    if (state.refusal.kind !== before?.kind) update();
  } finally {
    setTimeout(poll, POLL_MS);
  }
}

changes.addEventListener("change", draw);
addEventListener("hashchange", navigate);
addEventListener("keydown", onKey);
addEventListener("storage", reloadOnNewToken);
addEventListener("scroll", showMoreNearTheEnd, { passive: true });
setInterval(() => document.hidden || update(), AGES_MS);
applyTheme();
navigate();
poll();
