// All that the page knows. The views are functions of it.

import { Fleet } from "./fleet.js";
import { currentRoute, linkTo } from "./route.js";

/**
 * @import { Plan, Session } from "./types.js"
 * @import { Refusal } from "./api.js"
 * @import { Visit } from "./visit.js"
 */

/** How many rows the overview begins with, and adds as it is scrolled. */
export const PAGE = 60;

export const state = {
  /** @type {Session | null} */
  session: null,
  fleet: new Fleet(),
  /** Why the last request for the fleet failed. @type {Refusal | null} */
  refusal: null,
  route: currentRoute(),
  /** The filters of the overview and the graph, which outlast a look at an object. */
  filters: new URLSearchParams(),
  limit: PAGE,
  /** @type {Visit | null} */
  visit: null,
  /** @type {{ kind: "help" } | { kind: "approve", visit: Visit, plan: Plan } | null} */
  dialog: null,
};

export const changes = new EventTarget();

/** Redraws, after `change`. @param {() => unknown} [change] */
export function update(change) {
  change?.();
  changes.dispatchEvent(new Event("change"));
}

/** @param {Record<string, string>} values an empty one removes its filter */
export function setFilters(values) {
  for (const [name, value] of Object.entries(values)) {
    if (value) state.filters.set(name, value);
    else state.filters.delete(name);
  }
  history.replaceState(null, "", linkTo(state.route.path, state.filters));
  update(() => (state.limit = PAGE));
}
