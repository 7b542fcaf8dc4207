// Table and column names that are known to exist in the boundary.

import { resolveColumn, resolveTable } from "pgwitness:plugin/boundary@1.1.0";
import { resolveMirroredTable } from "pgwitness:plugin/mirror@1.1.0";

import { ask } from "./bindings.js";
import { PluginError } from "./errors.js";

const TABLE_AND_COLUMN = /^(.+)\.("(?:[^"]|"")*"|[^."]+)$/s;

/** A watched table. It is resolved by SQL's rules, or else is an error. */
export class TableName {
  /**
   * @param {string} typed
   * @param {(typed: string) => string} resolve
   */
  constructor(typed, resolve = resolveTable) {
    /** `schema.name`, unquoted. */
    this.name = ask(() => resolve(typed));
    /** As it was written. The host wants this form back, as the other has lost its quotes. */
    this.typed = typed;
  }

  /**
   * One of this table's columns.
   * @param {string} typed
   */
  column(typed) {
    return new ColumnName(`${this.typed}.${typed}`);
  }

  toString() {
    return this.name;
  }
}

/** A table whose rows can be looked up. */
export class MirroredTable extends TableName {
  /** @param {string} typed */
  constructor(typed) {
    super(typed, resolveMirroredTable);
  }
}

/** A column of a watched table. */
export class ColumnName {
  /** @param {string} typed `table.column` or `schema.table.column` */
  constructor(typed) {
    const parts = TABLE_AND_COLUMN.exec(typed);
    if (!parts) {
      throw new PluginError(
        `\`${typed}\` does not name a column: write table.column or schema.table.column`,
      );
    }
    const table = new TableName(parts[1]);
    this.table = table;
    /** The column's own name, unquoted. */
    this.name = ask(() => resolveColumn(table.name, parts[2]));
  }

  toString() {
    return this.name;
  }
}
