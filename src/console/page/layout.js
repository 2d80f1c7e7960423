// Where the objects of a dependency graph go: in columns, each to the right of all that it depends on. Pure.

/**
 * A place in a column. One without a key keeps a lane free for an edge that passes through.
 * @typedef {{ key: string | null, column: number, y: number, before: Slot[], after: Slot[] }} Slot
 * @typedef {{ from: string, to: string, slots: Slot[] }} Edge
 * @typedef {Map<string, string[]>} Links
 */

export const NODE_HEIGHT = 52;
const LANE_HEIGHT = 4;
const GAP = 14;
const SWEEPS = 4;

/** All that can be reached from `start`, itself included. @param {string} start @param {Links[]} ways */
export function reach(start, ...ways) {
  const found = new Set([start]);
  for (const key of found) {
    for (const next of ways.flatMap((links) => links.get(key) ?? [])) found.add(next);
  }
  return found;
}

/** @param {Links} links */
export function reversed(links) {
  const pairs = [...links].flatMap(([from, targets]) => targets.map((to) => ({ from, to })));
  const grouped = [...Map.groupBy(pairs, (pair) => pair.to)];
  return new Map(grouped.map(([to, some]) => [to, some.map((pair) => pair.from)]));
}

/** @param {Set<string>} keys @param {Links} needs */
export function layOut(keys, needs) {
  /** @param {string} key */
  const needsOf = (key) => [...new Set(needs.get(key))].filter((need) => keys.has(need));
  const nodes = placeInColumns([...keys].sort(), needsOf);
  const edges = [...nodes].flatMap(([to, end]) =>
    needsOf(to).map((from) => ({ from, to, slots: connect(nodes.get(from) ?? end, end) })),
  );
  const slots = [...new Set([...nodes.values(), ...edges.flatMap((edge) => edge.slots)])];
  const columns = [...Map.groupBy(slots, (slot) => slot.column)].sort(([a], [b]) => a - b).map(([, some]) => some);
  for (const column of columns) stack(column, "before");
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const column of columns.toReversed()) stack(column, "after");
    for (const column of columns) stack(column, "before");
  }
  const top = slots.reduce((least, slot) => Math.min(least, slot.y - size(slot) / 2), Infinity);
  for (const slot of slots) slot.y -= top;
  const height = slots.reduce((most, slot) => Math.max(most, slot.y + size(slot) / 2), 0);
  return { nodes, edges, columns: columns.length, height };
}

/** @param {string[]} keys @param {(key: string) => string[]} needsOf */
function placeInColumns(keys, needsOf) {
  /** @type {Map<string, Slot>} */
  const nodes = new Map();
  const entered = new Set();
  /** In a cycle, the edge that closes it doesn't count. @param {string} key @returns {number} */
  const columnOf = (key) => {
    if (entered.has(key)) return nodes.get(key)?.column ?? -1;
    entered.add(key);
    const column = Math.max(-1, ...needsOf(key).map(columnOf)) + 1;
    nodes.set(key, { key, column, y: 0, before: [], after: [] });
    return column;
  };
  keys.forEach(columnOf);
  return nodes;
}

/** @param {Slot} start @param {Slot} end */
function connect(start, end) {
  if (start.column >= end.column) return [start, end];
  const slots = [start];
  for (let column = start.column + 1; column < end.column; column++) {
    // Edges from one object share a lane.
    const lane = slots[slots.length - 1].after.find((slot) => !slot.key);
    slots.push(lane ?? follow(slots[slots.length - 1], { key: null, column, y: 0, before: [], after: [] }));
  }
  return [...slots, follow(slots[slots.length - 1], end)];
}

/** @param {Slot} slot @param {Slot} next */
function follow(slot, next) {
  slot.after.push(next);
  next.before.push(slot);
  return next;
}

/** Puts each slot level with its neighbours on one side, as far as there is room. @param {Slot[]} column @param {"before" | "after"} side */
function stack(column, side) {
  const wishes = column.map((slot) => ({ slot, y: slot[side].length ? mean(slot[side].map((it) => it.y)) : slot.y }));
  wishes.sort((a, b) => a.y - b.y || a.slot.y - b.slot.y);
  let free = -Infinity;
  for (const { slot, y } of wishes) {
    slot.y = Math.max(y, free + size(slot) / 2);
    free = slot.y + size(slot) / 2 + GAP;
  }
  const pushed = mean(wishes.map(({ slot, y }) => slot.y - y));
  for (const slot of column) slot.y -= pushed;
}

/** @param {Slot} slot */
function size(slot) {
  return slot.key ? NODE_HEIGHT : LANE_HEIGHT;
}

/** @param {number[]} numbers */
function mean(numbers) {
  return numbers.reduce((sum, number) => sum + number, 0) / numbers.length;
}
