// Numbers, times and revisions, as people read them.

/** @type {[string, number][]} */
const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];

/** @param {number} count @param {string} noun */
export function plural(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} seconds @param {number} units how many to name at most */
export function duration(seconds, units = 2) {
  const first = UNITS.findIndex(([, size]) => seconds >= size);
  if (first < 0) return "0s";
  const named = UNITS.slice(first, first + units);
  return named
    .map(([name, size], place) => Math.floor((place ? seconds % named[0][1] : seconds) / size) + name)
    .join(" ");
}

/** @param {string} start @param {string | null} end null for now */
export function secondsBetween(start, end) {
  return ((end ? Date.parse(end) : Date.now()) - Date.parse(start)) / 1000;
}

/** @param {string} time */
export function ago(time) {
  const seconds = secondsBetween(time, null);
  return seconds < 60 ? "just now" : `${duration(seconds, 1)} ago`;
}

/** `main@sha1:…` as `main@1a2b3c4d`. @param {string} revision */
export function shortRevision(revision) {
  return revision.replace(/sha\d+:([0-9a-f]{8})[0-9a-f]*$/, "$1");
}
