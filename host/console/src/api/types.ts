// What the console reads of the API's answers. docs/records.md and /openapi.json have the rest.

export const VERDICTS = ["clean", "pending", "unverifiable", "violation"] as const;
export type Verdict = (typeof VERDICTS)[number];
export type FindingClass = "violation" | "gap" | "note";

export interface Page<T> {
  items: T[];
  next: number | null;
  warnings?: string[];
}

export interface Session {
  started_at: string;
  may_write: boolean;
  csrf: string | null;
  source: "host" | "stores" | "file";
  connectors: string[];
}

export type Value =
  | { t: string }
  | { n: true }
  | { u: true }
  | { d: string }
  | { x: string }
  | { c: { bytes: number; sha256: string } };
export type Image = Record<string, Value>;

export interface Change {
  seq: number;
  op: "I" | "U" | "D" | "T";
  table: string;
  key?: Image;
  changed?: string[];
  old?: Image;
  new?: Image;
}

export interface Layout {
  schema: string;
  name: string;
  key: string[];
  columns: { name: string; type: string }[];
  root?: string;
  also_under?: string[];
}

export const OPERATIONS = ["insert", "update", "delete", "truncate"] as const;
export type Operation = (typeof OPERATIONS)[number];

export interface Acknowledged {
  at: string;
  by: string;
  note: string;
}

export interface ShortFinding {
  n: number;
  plugin: string;
  code: string;
  class: FindingClass;
  severity: string;
}

export interface Finding extends ShortFinding {
  type: "finding";
  at: string;
  message: string;
  commit_lsn: string | null;
  changes: number[];
  partial?: string;
  shadow?: { class: FindingClass; severity: string };
  acknowledged?: Acknowledged;
}

export interface Gap {
  id: number;
  at: string;
  code: string;
  tables: string[];
  from_lsn: string;
  to_lsn: string | null;
  detail: string;
  severity?: string;
  acknowledged?: Acknowledged;
}

export interface ShortTransaction {
  type: "transaction";
  n: number;
  commit_lsn: string;
  xid: number;
  committed_at: string;
  class: string;
  verdict: Verdict;
  action: Record<string, string | null> | null;
  total: number;
  flags: string[];
  counts: Record<string, Record<Operation, number>>;
  changed_columns: Record<string, Record<string, number>>;
  findings: ShortFinding[];
}

export interface Transaction extends ShortTransaction {
  tables: Record<string, Layout>;
  messages: { prefix: string; content: string }[];
  changes_digest: string;
  findings: Finding[];
  gaps: Gap[];
}

export interface HistoryStep extends ShortTransaction {
  changes: Change[];
}

export interface Halt {
  at: string;
  code: string;
  detail: string;
  way_out: string;
}

export interface Plugin {
  plugin: string;
  version: string;
  component_digest: string;
  mode?: string;
  except_roles?: string[];
  only_roles?: string[];
  settings?: Record<string, unknown>;
  suspended?: string | null;
}

export interface Boundary {
  watched_tables: string[] | null;
  writable_tables: string[];
  sensitive_columns: string[];
  mirrored_tables?: string[];
  keep_all_changes?: boolean;
  ddl_log?: boolean;
  tables: Record<string, Layout>;
}

interface Stored<Type> {
  type: Type;
  n: number;
  at: string;
}
export type GapRecord = Stored<"gap"> & Gap;
export type BoundaryRecord = Stored<"boundary"> & Boundary;
export type OtherRecord =
  | GapRecord
  | BoundaryRecord
  | (Stored<"halt"> & Halt)
  | (Stored<"event"> & { code: string; detail: string })
  | (Stored<"plugins"> & { plugins: Plugin[] });

export interface Status {
  connector: string;
  state: string;
  notes: string[];
  halt: Halt | null;
  complete_through: string | null;
  lag_bytes: number | null;
  retained_wal_bytes: number | null;
  open_gaps: Gap[];
  watched_tables: string[];
  unwatched_tables: string[];
  plugins: Plugin[];
  plugin_problems: Record<string, string>;
  plugin_work: Record<string, { transactions: number; seconds: number; failures: number }>;
  sinks: { name: string; pending: number; failures: number; last_error: string | null; set_aside: number }[];
  silences: { until: string; by: string; note: string }[];
  head_n: number;
  signed_head: { signed_at: string; is_stopped: boolean } | null;
}

export type Step = Record<Verdict, number> & { at: string };

export interface Trend {
  step_minutes: number;
  steps: Step[];
  warnings?: string[];
}

export interface Code {
  plugin: string | null;
  code: string;
  class: FindingClass;
  severity: string;
  shadow: { class: FindingClass; severity: string } | null;
  count: number;
  open: number;
  last_open: number | null;
}
