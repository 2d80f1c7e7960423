// What the server answers. Its side is in ../views.rs.

export type Phase = keyof typeof import("./phases.js").PHASES;

export interface Session {
  cluster: string;
  user: string | null;
  /** Null for all of them. */
  namespace: string | null;
  selector: string | null;
}

export interface Counts {
  add: number;
  change: number;
  destroy: number;
  import: number;
  move: number;
  forget: number;
}

export interface Row {
  /** NAMESPACE/NAME. */
  key: string;
  version: string;
  phase: Phase;
  needsPerson: boolean;
  headline: string;
  source: string;
  path: string;
  revision: string | null;
  plan: string | null;
  counts: Counts | null;
  drifted: number;
  dependsOn: string[];
  labels: string[];
  checkedAt: string | null;
}

export interface Changes {
  version: number;
  /** What is not among the rows is gone. */
  isWhole: boolean;
  rows: Row[];
  removed: string[];
  isLoaded: boolean;
  trouble: string | null;
}

export interface Advice {
  text: string;
  command: string | null;
}

export interface Detail {
  row: Row;
  message: string;
  /** Those in force that the message doesn't name. */
  freezes: string[];
  advice: Advice[];
  /** The plan that an approval would apply. */
  approvable: string | null;
  /** Why this user can't change the object. */
  forbidden: string | null;
  isSuspended: boolean;
  lastApplied: string | null;
  approval: string;
  interval: string;
  workspace: string | null;
  outputs: string[];
  conditions: { type: string; status: string; reason: string; message: string }[];
}

export interface Section {
  kind: "prose" | "change" | "drift" | "summary" | "outputs";
  address: string | null;
  action: string | null;
  lines: { kind: string; text: string }[];
}

export interface Plan {
  id: string;
  revision: string | null;
  foundAt: string | null;
  isDestroy: boolean;
  counts: Counts | null;
  sections: Section[];
  /** Why there are no sections. */
  unreadable: string | null;
}

export interface DriftedResource {
  address: string;
  action: string;
  attributes: { path: string; found: string; wanted: string }[];
  omitted: number;
}

export interface Drift {
  since: string | null;
  end: { at: string; repairedBy: string | null } | null;
  resources: DriftedResource[];
  omitted: number;
  /** Why the attributes have no values. */
  unreadable: string | null;
}

export interface Run {
  id: string;
  kind: string;
  revision: string;
  plan: string | null;
  counts: Counts | null;
  destroy: boolean;
  drift: boolean;
  oneOff: boolean;
  approvedBy: string | null;
  approval: { who: string | null; at: string | null } | null;
  startedAt: string;
  endedAt: string | null;
  outcome: string;
  message: string | null;
  repeats: number;
}

export interface Log {
  run: Run;
  text: string;
  resources: { address: string; action: string; phase: string; seconds: number }[];
  done: number;
  total: number;
}

export interface StateVersion {
  id: string;
  serial: number;
  lineage: string;
  standing: "Current" | "Earlier" | "SetAside";
  writtenAt: string | null;
  revision: string | null;
  plan: string | null;
  /** Who made it by hand, and how. */
  edit: string | null;
}

export interface Versions {
  versions: StateVersion[];
  advice: Advice[];
}

/** What can be asked about one object. */
export interface Parts {
  detail: Detail;
  plan: Plan | null;
  drift: Drift | null;
  log: Log | null;
  runs: Run[];
  versions: Versions;
}
