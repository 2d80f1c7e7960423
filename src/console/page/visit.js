// One object's page: what has been read for it, and what the person has done there.

import { ask, asRefusal } from "./api.js";

/**
 * @import { Parts, Plan } from "./types.js"
 * @import { Route } from "./route.js"
 */

/** @template T @typedef {{ value?: T, error?: string }} Loaded */

/** @type {Record<string, keyof Parts | undefined>} */
const PART_OF_TAB = { plan: "plan", drift: "drift", logs: "log", history: "runs", state: "versions" };
/** Secrets and freezes change without the object, so they are also read by the clock. In milliseconds. */
const PAUSE = { running: 700, idle: 4000, long: 20000 };

export class Visit {
  /** @type {{ [Name in keyof Parts]: Loaded<Parts[Name]> }} */
  parts = { detail: {}, plan: {}, drift: {}, log: {}, runs: {}, versions: {} };
  /** The plan on the screen. A newer one never takes its place unasked. @type {Plan | null} */
  reading = null;
  /** Sections of it that the person has opened or shut, by their place. @type {Map<number, boolean>} */
  folds = new Map();
  /** The one action that they want to see. @type {string | null} */
  only = null;
  /** The outcome of what they last did. @type {{ tone: string, text: string } | null} */
  notice = null;
  isActing = false;
  /** @type {Map<string, { path: string, version: string, at: number, isOpen: boolean }>} */
  #requests = new Map();

  /** @param {string} key @param {() => void} onChange */
  constructor(key, onChange) {
    this.key = key;
    this.onChange = onChange;
  }

  /** Reads what the route shows, if that may have changed. @param {Route} route @param {string} version */
  refresh(route, version) {
    this.#loadIfOld("detail", "detail", version);
    const part = PART_OF_TAB[route.tab];
    const run = route.query.get("run");
    const path = part === "log" && run ? `log?run=${encodeURIComponent(run)}` : part;
    if (part && path) this.#loadIfOld(part, path, version);
  }

  /** @param {Plan | null} plan */
  read(plan) {
    if (plan?.id !== this.reading?.id) Object.assign(this, { folds: new Map(), only: null });
    this.reading = plan;
  }

  /** So that the next tab shows nothing from an earlier look. */
  leaveTab() {
    this.parts = { detail: this.parts.detail, plan: {}, drift: {}, log: {}, runs: {}, versions: {} };
    this.#requests.clear();
    this.read(null);
  }

  /** @param {keyof Parts} part */
  #pause(part) {
    if (this.parts[part].error || part === "detail") return PAUSE.idle;
    if (part === "plan") return PAUSE.long;
    const phase = this.parts.detail.value?.row.phase ?? "";
    const isRunning = this.parts.log.value?.run.outcome === "Running" || /^(Planning|Applying|Deleting)$/.test(phase);
    return isRunning ? PAUSE.running : PAUSE.idle;
  }

  /** @param {keyof Parts} part @param {string} path @param {string} version */
  async #loadIfOld(part, path, version) {
    const pause = this.#pause(part);
    const last = this.#requests.get(part);
    if (last?.path === path && (last.isOpen || (last.version === version && Date.now() - last.at < pause))) return;
    const request = { path, version, at: Date.now(), isOpen: true };
    this.#requests.set(part, request);
    const loaded = await ask(`objects/${this.key}/${path}`).then(
      (value) => ({ value }),
      (error) => ({ value: this.parts[part].value, error: asRefusal(error).message }),
    );
    request.isOpen = false;
    if (this.#requests.get(part) !== request) return;
    Object.assign(this.parts, { [part]: loaded });
    const plan = this.parts.plan.value;
    if (plan && (!this.reading || (plan.id === this.reading.id && this.reading.unreadable))) this.read(plan);
    this.onChange();
  }
}
