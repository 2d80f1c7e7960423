// What a person can do to an object.

import { ask, asRefusal } from "./api.js";
import { tabLink } from "./route.js";
import { state, update } from "./state.js";

/**
 * @import { Plan } from "./types.js"
 * @import { Visit } from "./visit.js"
 */

const NOTICE_MS = 5000;

/** Approves `plan`, and no other that may wait by now. @param {Visit} visit @param {Plan} plan */
export async function approve(visit, plan) {
  const refusal = await act(visit, "approve", { plan: plan.id });
  state.dialog = null;
  if (refusal?.kind === "PlanChanged") visit.leaveTab();
  if (!refusal && state.visit === visit) location.hash = tabLink(visit.key, "logs");
  update();
}

/** @param {Visit} visit */
export async function replan(visit) {
  if (await act(visit, "replan")) return;
  const notice = { tone: "busy", text: "A new plan was asked for." };
  update(() => (visit.notice = notice));
  setTimeout(() => visit.notice === notice && update(() => (visit.notice = null)), NOTICE_MS);
}

/** @param {Visit} visit @param {boolean} isSuspended */
export async function setSuspended(visit, isSuspended) {
  await act(visit, isSuspended ? "suspend" : "resume");
}

/** @param {Visit} visit @param {string} verb @param {object} body @returns the refusal, if there was one */
async function act(visit, verb, body = {}) {
  update(() => Object.assign(visit, { isActing: true, notice: null }));
  const refusal = await ask(`objects/${visit.key}/${verb}`, body).then(() => null, asRefusal);
  update(() => Object.assign(visit, { isActing: false, notice: refusal && { tone: "bad", text: refusal.message } }));
  return refusal;
}
