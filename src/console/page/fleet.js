// Every object, in order of urgency.

import { PHASES, URGENCY } from "./phases.js";

/** @import { Changes, Row } from "./types.js" */

/** @type {WeakMap<Row, string>} */
const searchable = new WeakMap();

export class Fleet {
  /** @type {Map<string, Row>} */
  byKey = new Map();
  /** @type {Row[]} */
  rows = [];
  version = 0;
  isLoaded = false;
  /** @type {string | null} */
  trouble = null;

  /** @param {Changes} changes @returns {boolean} whether there were any */
  take({ version, isWhole, rows, removed, isLoaded, trouble }) {
    if (version === this.version) return false;
    if (isWhole) this.byKey.clear();
    for (const key of removed) this.byKey.delete(key);
    for (const row of rows) this.byKey.set(row.key, row);
    this.rows = [...this.byKey.values()].sort((a, b) => urgency(a) - urgency(b) || (a.key < b.key ? -1 : 1));
    Object.assign(this, { version, isLoaded, trouble });
    return true;
  }

  /** Those in the namespace `ns` that have every word of `q`. @param {URLSearchParams} query */
  search(query) {
    const words = (query.get("q") ?? "").toLowerCase().split(/\s+/);
    const prefix = query.get("ns") ? `${query.get("ns")}/` : "";
    return this.rows.filter((row) => row.key.startsWith(prefix) && words.every((word) => text(row).includes(word)));
  }

  namespaces() {
    return [...new Set(this.rows.map((row) => row.key.split("/")[0]))].sort();
  }
}

/** @param {Row} row */
function urgency(row) {
  return URGENCY.get(row.phase) ?? 0;
}

/** @param {Row} row */
function text(row) {
  const known = searchable.get(row);
  if (known) return known;
  const { key, phase, headline, source, path, revision, plan, labels } = row;
  const made = [key, PHASES[phase].label, headline, source, path, revision, plan, ...labels].join(" ").toLowerCase();
  searchable.set(row, made);
  return made;
}
