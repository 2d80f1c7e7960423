// How each phase looks, and the groups by which the overview filters.

/** @import { Row } from "./types.js" */

/** The most urgent comes first. */
export const PHASES = {
  Stalled: { label: "Stalled", tone: "bad", icon: "stop", tab: "logs" },
  Failed: { label: "Failed", tone: "bad", icon: "cross", tab: "logs" },
  Denied: { label: "Denied", tone: "bad", icon: "stop", tab: "plan" },
  Locked: { label: "Locked", tone: "bad", icon: "lock", tab: "logs" },
  Held: { label: "Held", tone: "ask", icon: "warning", tab: "plan" },
  NeedsApproval: { label: "Needs approval", tone: "ask", icon: "eye", tab: "plan" },
  Drifted: { label: "Drifted", tone: "drift", icon: "drift", tab: "drift" },
  Applying: { label: "Applying", tone: "busy", icon: "spinner", tab: "logs" },
  Planning: { label: "Planning", tone: "busy", icon: "spinner", tab: "logs" },
  Deleting: { label: "Deleting", tone: "busy", icon: "spinner", tab: "logs" },
  Waiting: { label: "Waiting", tone: "busy", icon: "clock", tab: "history" },
  Pending: { label: "Pending", tone: "busy", icon: "clock", tab: "logs" },
  Planned: { label: "Planned", tone: "quiet", icon: "eye", tab: "plan" },
  Suspended: { label: "Suspended", tone: "quiet", icon: "pause", tab: "history" },
  Ready: { label: "Ready", tone: "good", icon: "check", tab: "history" },
};

export const URGENCY = new Map(Object.keys(PHASES).map((phase, place) => [phase, place]));

/** @param {string} tone @returns {(row: Row) => boolean} */
const hasTone = (tone) => (row) => PHASES[row.phase].tone === tone;

/** @type {{ id: string, label: string, tone: string, has: (row: Row) => boolean }[]} */
export const GROUPS = [
  { id: "failing", label: "Failing", tone: "bad", has: hasTone("bad") },
  { id: "approval", label: "To approve", tone: "ask", has: hasTone("ask") },
  // Also those whose repair waits for approval.
  { id: "drifted", label: "Drifted", tone: "drift", has: (row) => row.drifted > 0 || row.phase === "Drifted" },
  { id: "busy", label: "In progress", tone: "busy", has: hasTone("busy") },
  { id: "paused", label: "Inactive", tone: "quiet", has: hasTone("quiet") },
  { id: "ready", label: "Ready", tone: "good", has: hasTone("good") },
];
