// What is around every page, and which page it is.

import { h } from "../dom.js";
import { linkTo } from "../route.js";
import { state, update } from "../state.js";
import { isDark, toggleTheme } from "../theme.js";
import { dialog } from "./dialogs.js";
import { graphPage } from "./graph.js";
import { icon } from "./icons.js";
import { objectPage } from "./object.js";
import { overviewPage } from "./overview.js";
import { command, empty, loading, notice } from "./pieces.js";

export function frame() {
  return [header(), h("main", null, trouble(), page()), ...dialog()];
}

export function title() {
  const waiting = state.fleet.rows.filter((row) => row.needsPerson).length;
  return state.visit ? `${state.visit.key} · furrow` : `${waiting ? `(${waiting}) ` : ""}furrow`;
}

function page() {
  if (state.refusal?.kind === "NoToken") {
    const text = "Open the whole address that was printed when the console started. Each start makes a new one.";
    return empty("lock", "This console needs its token", text, h("br"), command("furrow ui"));
  }
  if (!state.fleet.isLoaded) return loading();
  if (state.visit) return objectPage(state.visit);
  return state.route.path === "/graph" ? graphPage() : overviewPage();
}

function trouble() {
  if (state.refusal?.kind === "NoToken") return null;
  const cause = state.refusal?.message ?? state.fleet.trouble;
  return cause ? notice("bad", h("span", null, h("strong", null, "What you see may be old: "), cause)) : null;
}

function header() {
  const { session, route, filters, refusal, fleet } = state;
  /** @param {string} path @param {string} label @param {string} key */
  const link = (path, label, key) =>
    h(
      "a",
      { href: linkTo(path, filters), "data-key": key, "aria-current": route.path === path ? "page" : null },
      label,
    );
  /** @param {string} mark @param {string} label @param {string} key @param {() => unknown} change */
  const tool = (mark, label, key, change) =>
    h("button.tool", { title: label, "aria-label": label, "data-key": key, onclick: () => update(change) }, icon(mark));
  const isLive = !refusal && !fleet.trouble;
  const where = [session?.cluster, session?.namespace, session?.selector].filter(Boolean).join(" / ");
  return h(
    "header.top",
    null,
    h("a.brand", { href: "#/" }, h("img", { src: "/icon.svg", alt: "", width: 24, height: 24 }), "furrow"),
    h("nav", { "aria-label": "Pages" }, link("/", "Overview", "o"), link("/graph", "Graph", "g")),
    h(
      "span.where",
      { class: isLive ? "good" : "bad" },
      h("span.dot", { role: "img", "aria-label": isLive ? "Live" : "Not live", title: isLive ? "Live" : "Not live" }),
      h("strong", { title: where }, where),
      h("span.user", null, session?.user),
    ),
    isDark() ? tool("sun", "Light theme", "t", toggleTheme) : tool("moon", "Dark theme", "t", toggleTheme),
    tool("help", "Keyboard shortcuts", "?", () => (state.dialog = { kind: "help" })),
  );
}
