// A row, whose values are decoded only when they are asked for.

import { Unreadable } from "./errors.js";
import * as packed from "./packed.js";
import { Value, WHY_NO_TEXT, utf8 } from "./value.js";

/** @import { ColumnName } from "./names.js" */
/** @import { Table } from "./table.js" */
/** @import { ColumnType } from "./types.js" */

const EXACT_TYPES = ["numeric", "int8"];

/** A row of a change, or one that a lookup found. Columns are named without quotes. */
export class Row {
  /**
   * @param {Table} table
   * @param {Uint8Array} change
   * @param {number} image
   */
  constructor(table, change, image) {
    this.table = table;
    /** @protected */
    this.packed = change;
    /** @protected */
    this.image = image;
  }

  /**
   * A column's value as a type. Ask for `types.nullable(…)` to allow NULL.
   *
   * A value that is sensitive, cut, not sent or absent throws `Unreadable`, and is never null.
   * To handle those yourself, use `value`.
   * @template T
   * @param {string | ColumnName} column
   * @param {ColumnType<T>} type
   * @returns {T}
   */
  get(column, type) {
    if (!type?.fromText) {
      throw new TypeError(`say what to read \`${column}\` as, such as types.text or types.decimal`);
    }
    const position = this.table.position(column);
    if (type.rounds && EXACT_TYPES.includes(this.table.columns[position].typeName)) {
      throw this.#unreadable(column, "a float would round it; read it as a decimal");
    }
    const { kind, bytes } = this.#cell(position);
    if (kind === "null" && type.allowsNull) return /** @type {T} */ (null);
    if (kind !== "text") throw this.#unreadable(column, WHY_NO_TEXT[kind]);
    const value = type.fromText(utf8.decode(bytes));
    if (value === undefined) throw this.#unreadable(column, `it is not ${type.expected}`);
    return value;
  }

  /**
   * Whatever is known of a column.
   * @param {string | ColumnName} column
   */
  value(column) {
    const { kind, bytes } = this.#cell(this.table.position(column));
    return new Value(kind, bytes);
  }

  /** Every column with its value. */
  values() {
    return new Map(this.table.columns.map(({ name }) => [name, this.value(name)]));
  }

  /** The primary key. Empty if the table has none. */
  get key() {
    return new Map(this.table.key.map((name) => [name, this.value(name)]));
  }

  /** @protected */
  place() {
    const image = this.image === packed.OLD ? "old" : "new";
    return `the ${image} row of change ${packed.seq(this.packed)}`;
  }

  /** @param {number} position */
  #cell(position) {
    const cell = packed.cell(this.packed, this.image, position);
    if (cell.kind !== "not_sent") return cell;
    const old = packed.cell(this.packed, packed.OLD, position);
    return old.kind === "absent" ? cell : old;
  }

  /**
   * @param {string | ColumnName} column
   * @param {string} cause
   */
  #unreadable(column, cause) {
    return new Unreadable(`cannot read ${this.table}.${column} in ${this.place()}: ${cause}`);
  }
}

export class FoundRow extends Row {
  /** @protected */
  place() {
    return "the row that was looked up";
  }
}
