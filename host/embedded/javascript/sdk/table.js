import { PluginError, choices } from "./errors.js";

/** @import { Table as Layout } from "pgwitness:plugin/evidence@1.1.0" */
/** @import { ColumnName } from "./names.js" */

/** The shape of a table or a partition. */
export class Table {
  /** @type {Map<string, number>} */
  #positions;

  /** @param {Layout} layout */
  constructor(layout) {
    /** @type {string} */
    this.name = layout.name;
    /** @type {string | null} The watched table that this is a partition of. */
    this.root = layout.root ?? null;
    /** @type {readonly string[]} */
    this.key = [...layout.key];
    /** @type {readonly {name: string, typeName: string}[]} */
    this.columns = Array.from(layout.columns, ({ name, typeName }) => ({ name, typeName }));
    this.#positions = new Map(this.columns.map(({ name }, position) => [name, position]));
  }

  /**
   * Where a column is among `columns`. One that does not exist is an error.
   * @param {string | ColumnName} column
   */
  position(column) {
    const position = this.#positions.get(typeof column === "string" ? column : column?.name);
    if (position !== undefined) return position;
    const advice = choices(this.#positions.keys());
    throw new PluginError(`${this.name} has no column \`${column}\`; ${advice}`);
  }

  toString() {
    return this.name;
  }
}
