// What was changed behind the code's back: each attribute as it is, and as it should be.

import { h } from "../dom.js";
import { plural } from "./format.js";
import { actionTag, empty, notice, time } from "./pieces.js";

/** @import { Drift, DriftedResource } from "../types.js" */

/** For a resource that has no attributes to show. @type {Record<string, string | undefined>} */
const WHOLE = {
  create: "It is gone, or no longer what was made. The repair creates it again.",
  delete: "The code does not have it. The repair destroys it.",
};

/** @param {Drift | null} drift */
export function driftTab(drift) {
  if (!drift) return empty("check", "No drift", "No check has found the infrastructure to differ from the code.");
  const { since, end, resources, omitted, unreadable } = drift;
  const ending = end?.repairedBy ? `was repaired by ${end.repairedBy} ` : "went away without an apply ";
  return h(
    "div.stack",
    null,
    end && notice("good", h("span", null, `No drift now. The last, shown below, ${ending}`, time(end.at), ".")),
    unreadable !== null && notice("ask", `The values can't be shown: ${unreadable}`),
    h(
      "div.subject",
      null,
      h("h2", null, `${plural(resources.length + omitted, "resource")} drifted`),
      since && time(since),
    ),
    resources.map((it) => resource(it, unreadable === null)),
    omitted > 0 && h("p.muted", null, `And ${plural(omitted, "more resource")}.`),
  );
}

/** @param {DriftedResource} resource @param {boolean} hasValues */
function resource({ address, action, attributes, omitted }, hasValues) {
  const rows = attributes.map(({ path, found, wanted }) => {
    const values = [h("td.found", null, h("code", null, found)), h("td.wanted", null, h("code", null, wanted))];
    return h("tr", null, h("th", { scope: "row" }, h("code", null, path)), hasValues && values);
  });
  const headings = ["Attribute", ...(hasValues ? ["Before the repair: as found", "After: as the code has it"] : [])];
  const head = h(
    "thead",
    null,
    h(
      "tr",
      null,
      headings.map((text) => h("th", { scope: "col" }, text)),
    ),
  );
  return h(
    "article.card.drifted",
    { key: address },
    h("header", null, h("code", null, address), h("span.muted", null, "Repair"), actionTag(action)),
    rows.length ? h("table", null, head, h("tbody", null, rows)) : h("p.muted", null, WHOLE[action] ?? "It differs."),
    omitted > 0 && h("p.muted", null, `And ${plural(omitted, "more attribute")}.`),
  );
}
