import { h } from "../dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5z";

/** Strokes on a grid of 16. @type {Record<string, string>} */
const PATHS = {
  arrow: "M3 8h10M9 4l4 4-4 4",
  check: `${RING}M5.3 8.2l1.9 1.9 3.5-3.9`,
  chevron: "M6 4l4 4-4 4",
  clock: `${RING}M8 4.7V8l2.2 1.4`,
  copy: "M5.5 5.5h8v8h-8zM10.5 5.5v-3h-8v8h3",
  cross: `${RING}M5.8 5.8l4.4 4.4M10.2 5.8l-4.4 4.4`,
  drift: "M1.5 11.5h13M1.5 8.5c5 0 6.5-4.5 12-4.5M11.5 2l2 2-2 2",
  eye: "M1.3 8S3.8 3.3 8 3.3 14.7 8 14.7 8 12.2 12.7 8 12.7 1.3 8 1.3 8zM8 6.2a1.8 1.8 0 1 0 0 3.6 1.8 1.8 0 0 0 0-3.6z",
  help: `${RING}M6.2 6.3c.3-2 3.6-2 3.6.100C9.8 7.8 8 7.7 8 9M8 11.3v.01`,
  lock: "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
  moon: "M13.5 9.5A5.8 5.8 0 0 1 6.5 2.5a5.8 5.8 0 1 0 7 7z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M5 3l8 5-8 5z",
  refresh: "M13.5 8a5.5 5.5 0 1 1-1.7-4L13.5 5.6M13.5 2.3v3.3h-3.3",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.3 10.3L14 14",
  spinner: "M8 2a6 6 0 1 0 6 6",
  stop: `${RING}M3.7 3.7l8.6 8.6`,
  sun: "M8 5.3a2.7 2.7 0 1 0 0 5.4 2.7 2.7 0 0 0 0-5.4zM8 1v1.5M8 13.5V15M1 8h1.5M13.5 8H15M3 3l1 1M12 12l1 1M3 13l1-1M12 4l1-1",
  tick: "M3 8.5l3.2 3.2L13 4.5",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01",
};

/** @param {string} name @param {{ x: number, y: number }} [place] inside a picture */
export function icon(name, place) {
  const props = { class: `icon-${name}`, viewBox: "0 0 16 16", width: 16, height: 16, "aria-hidden": true, ...place };
  return h("svg.icon", props, h("path", { d: PATHS[name] }));
}
