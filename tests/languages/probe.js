// Reports what each part of the library gives. probe.py must give the same findings.

import { Decimal, PluginError, boundary, log, plugin, state, types } from "./sdk/index.js";

/** @import { Report, Row, Transaction, Value } from "./sdk/index.js" */

/** @type {Record<string, types.ColumnType<any>>} */
const KINDS = {
  text: types.text,
  integer: types.bigint,
  decimal: types.decimal,
  nullable: types.nullable(types.decimal),
  float: types.float,
  boolean: types.boolean,
  timestamp: types.timestamp,
  json: types.json,
};

/** @type {Record<string, (tx: Transaction, report: Report) => void>} */
const PARTS = {
  facts(tx, report) {
    const agent = tx.action?.agent_id ?? null;
    report.note("facts", line(tx.commitLsn, tx.xid, tx.committedAt, tx.attribution, agent));
    report.note("flags", line(...tx.flags));
    for (const { table, kept } of tx.tables()) report.note("table", line(table, table.root, kept));
    const { inserts, updates, deletes, truncates } = tx.counts("Orders");
    report.note("counts", line(inserts, updates, deletes, truncates, tx.counts().total));
    for (const changed of tx.changedColumns("orders")) report.note("changed", line(...changed));
    for (const message of tx.messages()) {
      report.note("message", line(message.prefix, message.afterSeq, message.json().n));
    }
  },

  changes(tx, report) {
    for (const change of tx.changes()) {
      const rows = `${cells(change.oldRow)} > ${cells(change.newRow)}`;
      const words = line(change.table, ...change.key.values(), ...change.changedColumns(), rows);
      report.note(change.operation, words, { at: change });
    }
    report.note("some", "", { at: tx.changes("orders", "insert", "delete") });
    for (const at of tx.updates("orders")) {
      report.note("was", line(at.getOld("id", types.integer), at.changed("note")), { at });
    }
  },

  values(tx, report) {
    for (const change of tx.inserts("samples")) {
      const kind = change.get("kind", types.text);
      const column = change.get("read", types.text);
      try {
        if (kind === "value") {
          report.note(kind, details(change.value(column)));
        } else {
          const value = change.get(column, KINDS[kind]);
          report.note(kind, line(kind === "json" ? value.n : value));
        }
      } catch (error) {
        if (!(error instanceof PluginError)) throw error;
        report.gap(kind, error.message);
      }
    }
  },

  sum(tx, report) {
    let total = Decimal.from(0);
    for (const entry of tx.inserts("entries")) {
      total = total.plus(entry.get("amount", types.decimal));
    }
    report.note("sum", line(total, total.times(3), total.gt(0)), { at: tx.deletes("entries") });
  },

  lookups(tx, report) {
    for (const refund of tx.inserts("refunds")) {
      const table = refund.get("source", types.text);
      const key = refund.get("order_id", types.nullable(types.bigint));
      const rows = [tx.lookupBefore(table, key), tx.lookup(table, refund.value("order_id"))];
      report.note("totals", line(...rows.map((row) => row && row.get("total", types.decimal))));
    }
  },

  state(tx, report) {
    state.save("seen", state.load("seen", 0) + 1);
    state.set(`at/${tx.commitLsn}`, Uint8Array.of(120));
    state.set("copy", state.get("seen") ?? Uint8Array.of());
    state.delete("at/1");
    report.note("state", line(state.load("copy"), state.get("at/1"), ...state.keys("at/")));
    try {
      state.save("lossy", new Map([[7, 1]]));
    } catch {
      report.note("refused", line(state.get("lossy")));
    }
    log.warn("logged by the probe");
    console.log("printed by the probe");
  },

  unfinished: () => Promise.reject(new RangeError("nobody hears this")),

  failure(_, report) {
    report.violation("first", "reported before the failure");
    throw new RangeError("the probe gave up");
  },
};

const rule = types.object({ column: types.columnName, limit: types.decimal });

export const hooks = plugin({
  name: "probe",
  version: "1.2.3",
  summary: "Reports what the library gives.",

  settings: {
    part: types.oneOf("settings", ...Object.keys(PARTS)),
    table: types.optional(types.tableName),
    orders: types.optional(types.mirroredTable),
    rules: types.optional(types.list(rule), []),
    caps: types.optional(types.map(types.integer)),
    strict: types.optional(types.boolean, false),
  },

  configure: ({ table }) => (table ? [table] : undefined),

  onTransaction(tx, report, { part, table, orders, rules, caps, strict }) {
    if (part !== "settings") return PARTS[part](tx, report);
    const lines = rules.map(({ column, limit }) => line(column.table, column, limit));
    report.note("settings", line(table, orders, ...lines, caps?.get("a"), strict));
    report.note("boundary", line(...boundary.watchedTables(), table?.column("ID")));
  },

  onNotice({ kind, code, tables }, report) {
    if (kind !== "boundary") report.gap("heard", line(kind, code, ...tables), { severity: "info" });
  },
});

/** @param {unknown[]} parts */
function line(...parts) {
  return parts.map((part) => String(part instanceof Date ? part.getTime() : part)).join(" ");
}

/** @param {Row | null} row */
function cells(row) {
  return row ? line(...row.values().values()) : "none";
}

/** @param {Value} value */
function details(value) {
  switch (value.kind) {
    case "sensitive":
      return line(value, value.digest);
    case "cut":
      return line(value, value.size, value.digest);
    case "raw":
      return line(value, ...value.raw);
    default:
      return value.text;
  }
}
