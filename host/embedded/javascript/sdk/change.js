import * as packed from "./packed.js";
import { Row } from "./row.js";

/** @import { ColumnName } from "./names.js" */
/** @import { ColumnType } from "./types.js" */
/** @import { Value } from "./value.js" */

/** @typedef {"insert" | "update" | "delete" | "truncate"} Operation */

/** @type {Record<number, Operation>} By the ASCII code of `I`, `U`, `D` and `T`. */
export const OPERATIONS = { 73: "insert", 85: "update", 68: "delete", 84: "truncate" };

/** One changed row, or one truncated table. As a `Row` it is the new row, or a delete's old one. */
export class Change extends Row {
  /** The position in the transaction, from 1. */
  get seq() {
    return packed.seq(this.packed);
  }

  get operation() {
    return OPERATIONS[this.packed[packed.OP_AT]];
  }

  /** Under the flag `old_image_missing:<table>` it can be null or hold only the key. */
  get oldRow() {
    return this.#row(packed.OLD);
  }

  get newRow() {
    return this.#row(packed.NEW);
  }

  /**
   * The primary key before the change, or an insert's. Empty for a truncate.
   * @returns {Map<string, Value>}
   */
  get key() {
    return (this.oldRow ?? this.newRow)?.key ?? new Map();
  }

  /**
   * As `get`, from the old row.
   * @template T
   * @param {string | ColumnName} column
   * @param {ColumnType<T>} type
   */
  getOld(column, type) {
    return new Row(this.table, this.packed, packed.OLD).get(column, type);
  }

  /**
   * Whether this is an update that changed the column. It works for sensitive ones too.
   * @param {string | ColumnName} column
   */
  changed(column) {
    return packed.isChanged(this.packed, this.table.position(column));
  }

  changedColumns() {
    return this.table.columns.map(({ name }) => name).filter((name) => this.changed(name));
  }

  /** @param {number} image */
  #row(image) {
    return this.packed[packed.IMAGES_AT] & image ? new Row(this.table, this.packed, image) : null;
  }
}
