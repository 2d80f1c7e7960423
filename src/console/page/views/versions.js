// The versions of the state that are kept. Their content stays out of the browser.

import { h } from "../dom.js";
import { adviceItem, badge, empty, revision, table, time } from "./pieces.js";

/** @import { Versions } from "../types.js" */

const STANDINGS = {
  Current: { label: "Current", tone: "good", icon: "check" },
  Earlier: { label: "Earlier", tone: "quiet", icon: "clock" },
  SetAside: { label: "Set aside", tone: "ask", icon: "warning" },
};

/** @param {Versions} kept */
export function stateTab({ versions, advice }) {
  if (versions.length === 0) {
    return empty(
      "clock",
      "No state is kept here",
      "Nothing has been applied yet, or the object has a backend of its own.",
    );
  }
  const rows = versions.map(({ id, serial, lineage, standing, writtenAt, plan, edit, revision: of }) =>
    h(
      "tr",
      null,
      h("td", null, badge(STANDINGS[standing])),
      h("td", null, h("code", null, id)),
      h("td", null, serial),
      h("td", null, edit ?? (plan ? h("code", null, plan) : "no apply"), h("small", null, revision(of))),
      h("td", null, writtenAt ? time(writtenAt) : "its Secret is gone"),
      h("td", null, h("code", { title: lineage }, lineage.slice(0, 8))),
    ),
  );
  return h(
    "div.stack",
    null,
    table(["Standing", "Version", "Serial", "Written by", "Written", "Lineage"], rows),
    advice.length > 0 && h("ul.advice", null, advice.map(adviceItem)),
  );
}
