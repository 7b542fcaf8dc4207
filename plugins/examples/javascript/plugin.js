// A pgwitness plugin in JavaScript: the amounts that a transaction inserts must add up to zero.

import { resolveColumn, resolveTable } from "pgwitness:plugin/boundary@1.0.0";
import { report } from "pgwitness:plugin/host@1.0.0";

/** @import { Change, Transaction } from "pgwitness:plugin/evidence@1.0.0" */

const PAGE_SIZE = 100;

const SETTINGS = `table = "public.entries"
# An integer column.
column = "cents"
`;

let table = "";
let column = "";

/** @type {typeof import("pgwitness:plugin/hooks@1.0.0")} */
export const hooks = {
  describe() {
    const summary = "Reports inserted entries that do not add up to zero.";
    return { name: "balanced-entries", version: "1.0.0", summary, settings: SETTINGS };
  },

  // A thrown string becomes the `err` that refuses the settings. A thrown Error would trap.
  configure(json) {
    /** @type {Record<string, unknown>} */
    const { table: typedTable, column: typedColumn, ...others } = JSON.parse(json);
    if (typeof typedTable !== "string" || typeof typedColumn !== "string") {
      throw `the settings must look like this:\n${SETTINGS}`;
    }
    if (Object.keys(others).length > 0) {
      throw `unknown settings: ${Object.keys(others).join(", ")}; remove them`;
    }
    table = resolveTable(typedTable);
    column = resolveColumn(table, typedColumn);
    console.log(`balancing ${column} of ${table}`);
    return [typedTable];
  },

  onTransaction(tx) {
    const { inserts } = tx.counts(table);
    if (inserts === 0n) return;

    const entries = [...changes(tx)].filter((change) => change.op === "I");
    const amounts = entries.flatMap((entry) => amount(entry) ?? []);
    const seqs = BigUint64Array.from(entries, (entry) => entry.seq);
    const sum = amounts.reduce((total, next) => total + next, 0n);
    // A sum over some of the rows proves nothing either way.
    if (BigInt(amounts.length) < inserts) {
      const message = `only ${amounts.length} of ${inserts} amounts can be read`;
      const changes = new BigUint64Array();
      report({ code: "sum_unknown", class: "gap", severity: "warning", message, changes });
    } else if (sum !== 0n) {
      const message = `the entries add up to ${sum}`;
      report({ code: "unbalanced", class: "violation", severity: "error", message, changes: seqs });
    }
  },

  onNotice() {
    // Gaps and events do not bear on this policy.
  },
};

/**
 * @param {Transaction} tx
 * @returns {Generator<Change>}
 */
function* changes(tx) {
  let page = tx.changes(table, 0n, PAGE_SIZE);
  while (page.length > 0) {
    yield* page;
    page = tx.changes(table, page[page.length - 1].seq, PAGE_SIZE);
  }
}

/**
 * A BigInt, as a Number would round large amounts.
 * @param {Change} entry
 * @returns {bigint | undefined}
 */
function amount(entry) {
  const value = entry.newRow?.find((cell) => cell.column === column)?.value;
  return value?.tag === "text" && /^-?\d+$/.test(value.val) ? BigInt(value.val) : undefined;
}
