// What the host need be asked only once for each boundary.

import { MirroredTable, TableName } from "./names.js";
import { Table } from "./table.js";

/** @import { Table as Layout } from "pgwitness:plugin/evidence@1.1.0" */

// New partitions keep bringing new layouts.
const MAX_LAYOUTS = 4096;

class Layouts {
  /** @type {Map<bigint, Table>} */
  #byId = new Map();

  /**
   * @param {bigint} id
   * @param {() => Layout} fetch
   */
  get(id, fetch) {
    let table = this.#byId.get(id);
    if (!table) {
      if (this.#byId.size >= MAX_LAYOUTS) this.#byId.clear();
      table = new Table(fetch());
      this.#byId.set(id, table);
    }
    return table;
  }
}

class Names {
  /** @type {Map<string, string>} */
  #byTyped = new Map();
  #Kind;

  /** @param {new (typed: string) => TableName} Kind */
  constructor(Kind) {
    this.#Kind = Kind;
  }

  /** @param {string | TableName} table */
  resolve(table) {
    if (table instanceof TableName) return table.name;
    let name = this.#byTyped.get(table);
    if (!name) {
      name = new this.#Kind(table).name;
      this.#byTyped.set(table, name);
    }
    return name;
  }
}

export class Cache {
  changedLayouts = new Layouts();
  mirroredLayouts = new Layouts();
  watchedNames = new Names(TableName);
  mirroredNames = new Names(MirroredTable);
}
