// Sets what an action declared beside what it did. Only the plugin `footprint` judges the two.

import { OPERATIONS, type Operation, type Transaction } from "../api/types";
import { nameParts, namesOf, own, recordedTable } from "./names";

const PREFIX = "pgwitness.footprint";

export interface Declaration {
  rows?: number;
  maxRows?: number;
  /** Each as JSON. */
  keys?: string[];
  columns?: string[];
}

export interface Comparison {
  table: string;
  operation: Operation;
  declared?: Declaration;
  done: number;
  changedColumns: string[];
  differences: string[];
}

type Subject = Pick<Transaction, "messages" | "counts" | "changed_columns" | "tables">;

/** Undefined if it declared nothing. The message is the agent's own, and may be anything. */
export function compareFootprint(transaction: Subject): Comparison[] | "unreadable" | undefined {
  const message = transaction.messages.find(({ prefix }) => prefix === PREFIX);
  if (!message) return undefined;
  const rows = declaredIn(message.content);
  if (!rows) return "unreadable";
  for (const [table, counts] of Object.entries(transaction.counts)) {
    const names = namesOf(table, own(transaction.tables, table));
    for (const operation of OPERATIONS.filter((operation) => counts[operation] > 0)) {
      const isFor = (name: string) => rows.find((row) => row.table === name && row.operation === operation);
      let row = names.map(isFor).find(Boolean);
      if (!row) {
        row = { table, operation, done: 0, changedColumns: [], differences: [] };
        rows.push(row);
      }
      row.done += counts[operation];
      const changed =
        operation === "update" ? Object.keys(own(transaction.changed_columns, table) ?? {}) : [];
      row.changedColumns = [...new Set([...row.changedColumns, ...changed])];
    }
  }
  return rows.map((row) => ({ ...row, differences: differences(row) }));
}

function declaredIn(content: string): Comparison[] | undefined {
  let v, changes;
  try {
    ({ v, changes } = JSON.parse(content) as Record<string, unknown>);
  } catch {
    return undefined;
  }
  if (v !== 1 || !Array.isArray(changes)) return undefined;
  const rows = changes.map(declaredRow);
  return rows.every((row) => row !== undefined) ? rows : undefined;
}

function declaredRow(entry: unknown): Comparison | undefined {
  const fields = (entry ?? {}) as Record<string, unknown>;
  const operation = OPERATIONS.find((name) => name === fields.operation);
  if (typeof fields.table !== "string" || !operation) return undefined;
  const count = (value: unknown) => (typeof value === "number" ? value : undefined);
  const column = (name: unknown) =>
    typeof name === "string" ? nameParts(name).join(".") : JSON.stringify(name);
  const declared = {
    rows: count(fields.rows),
    maxRows: count(fields.max_rows),
    keys: Array.isArray(fields.keys) ? fields.keys.map((key) => JSON.stringify(key)) : undefined,
    columns: Array.isArray(fields.columns) ? fields.columns.map(column) : undefined,
  };
  return {
    table: recordedTable(fields.table),
    operation,
    declared,
    done: 0,
    changedColumns: [],
    differences: [],
  };
}

function differences({ declared, done, changedColumns }: Comparison): string[] {
  if (!declared) return ["not declared"];
  const { rows, maxRows, keys, columns } = declared;
  const found = [];
  if (done > (rows ?? maxRows ?? Infinity)) found.push("more changes");
  if (done < (rows ?? (maxRows === undefined ? (keys?.length ?? 1) : 0))) found.push("fewer changes");
  const others = changedColumns.filter((column) => columns && !columns.includes(column));
  if (others.length > 0) found.push(`also changed ${others.join(", ")}`);
  return found;
}
