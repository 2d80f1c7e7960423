// What is shown is in the address, so that Back, reloads and new tabs work.

import { PHASES } from "./phases.js";

/** @import { Row } from "./types.js" */

export const TABS = ["plan", "drift", "logs", "history", "state", "dependencies"];

/**
 * @typedef {object} Route
 * @property {string} path
 * @property {string | null} key the object, on its own page
 * @property {string} tab
 * @property {URLSearchParams} query
 */

/** @returns {Route} */
export function currentRoute() {
  const [path, query] = location.hash.slice(1).split("?");
  const [, key = null, tab = ""] = /^\/objects\/([a-z0-9][\w.-]*\/[a-z0-9][\w.-]*)\/?(\w*)$/.exec(path) ?? [];
  return { path: path || "/", key, tab: TABS.includes(tab) ? tab : TABS[0], query: new URLSearchParams(query) };
}

/** @param {string} path @param {URLSearchParams} query */
export function linkTo(path, query) {
  return `#${path}${query.size ? `?${query}` : ""}`;
}

/** @param {string} key @param {string} tab */
export function tabLink(key, tab) {
  return `#/objects/${key}/${tab}`;
}

/** To the tab that matters now. @param {Row} row */
export function rowLink(row) {
  return tabLink(row.key, PHASES[row.phase].tab);
}
