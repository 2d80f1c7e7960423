// Views are plain values, and this makes the document match them. A string only ever becomes a text node, so nothing
// that comes from the cluster is parsed as HTML. Elements are kept, and with them focus, selection and scrolling.

/**
 * @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => void)>} Props
 * @typedef {{ tag: string, props: Props, children: View[] }} ElementView
 * @typedef {ElementView | string} View
 * @typedef {View | number | false | null | undefined} Leaf
 * @typedef {Leaf | (Leaf | Leaf[])[]} Child
 */

const SVG = "http://www.w3.org/2000/svg";
// Controls, and marks that are invisible or turn text around: with them one address could pass for another.
const DECEPTIVE = /(?![\n\t\u200c\u200d])[\p{Cc}\p{Cf}\u2028\u2029]/gu;

/** @type {WeakMap<Node, View>} */
const shown = new WeakMap();

/**
 * @param {string} selector a tag and its classes, such as `a.button.primary`
 * @param {Props | null} [props] attributes, `on…` handlers, and a `key` that tells it from its siblings
 * @param {Child[]} children
 * @returns {ElementView}
 */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const all = [...classes, props?.class].filter(Boolean).join(" ");
  const kept = children.flat(2).filter((child) => child !== false && child != null);
  const views = kept.map((child) => (typeof child === "object" ? child : String(child)));
  return { tag, props: { ...props, class: all || null }, children: views };
}

/** @param {Element} root @param {View[]} views */
export function show(root, views) {
  const focused = document.activeElement;
  patchChildren(root, views);
  // Moving an element takes its focus.
  const canFocus = focused instanceof HTMLElement || focused instanceof SVGElement;
  if (canFocus && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** @param {View | undefined} view */
function identity(view) {
  return typeof view === "object" ? `${view.tag} ${view.props.key ?? ""}` : "";
}

/** @param {Element} parent @param {View[]} views */
function patchChildren(parent, views) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), (node) => identity(shown.get(node)));
  const nodes = views.map((view) => patch(spare.get(identity(view))?.pop() ?? create(parent, view), view));
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Element} parent @param {View} view */
function create(parent, view) {
  if (typeof view === "string") return document.createTextNode("");
  const isSvg = view.tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, view.tag) : document.createElement(view.tag);
}

/** @param {ChildNode} node @param {View} view */
function patch(node, view) {
  const before = shown.get(node);
  if (before === view) return node;
  shown.set(node, view);
  if (typeof view === "string") {
    node.nodeValue = honest(view);
  } else if (node instanceof Element) {
    patchChildren(node, view.children);
    const old = typeof before === "object" ? before.props : {};
    for (const name of Object.keys({ ...old, ...view.props })) {
      if (name !== "key" && old[name] !== view.props[name]) setProp(node, name, view.props[name]);
    }
  }
  return node;
}

/** @param {Element} element @param {string} name @param {Props[string]} value */
function setProp(element, name, value) {
  if (name.startsWith("on") || name === "value") Reflect.set(element, name, value);
  else if (value == null || (value === false && !name.startsWith("aria-"))) element.removeAttribute(name);
  else element.setAttribute(name, honest(String(value)));
}

/** @param {string} text */
function honest(text) {
  return text.replace(DECEPTIVE, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);
}
