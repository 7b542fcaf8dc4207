// A committed transaction. Each part is fetched from the host on first use.

import { localBytes } from "./bindings.js";
import { Change, OPERATIONS } from "./change.js";
import { parseJson } from "./json.js";
import { Lookups } from "./lookup.js";
import * as packed from "./packed.js";
import { utf8 } from "./value.js";

/** @import { Transaction as Source } from "pgwitness:plugin/evidence@1.1.0" */
/** @import { Cache } from "./cache.js" */
/** @import { Operation } from "./change.js" */
/** @import { KeyPart } from "./lookup.js" */
/** @import { TableName } from "./names.js" */
/** @import { Table } from "./table.js" */

/**
 * Exact over all changes, whether or not their images were kept.
 * @typedef {Record<`${Operation}s` | "total", number>} Counts
 */

/**
 * @typedef {object} ChangedTable
 * @property {number} index Its place among `tables()`.
 * @property {Table} table
 * @property {Counts} counts
 * @property {number} kept How many of its changes have their images kept.
 */

/**
 * A transactional logical message. Any role can emit one, so do not trust its content.
 * @typedef {object} Message
 * @property {string} prefix
 * @property {Uint8Array} content
 * @property {number} afterSeq
 * @property {() => any} json The content, read as `types.json` reads a column.
 */

const NUMBERS_PER_TABLE = 6;
const ALL_OPERATIONS = Object.values(OPERATIONS);

/** Valid only during the call. A table's name follows SQL, and includes its partitions. */
export class Transaction {
  #source;
  #cache;
  #lookups;
  /** @type {ChangedTable[] | undefined} */
  #tables;

  /**
   * @param {Source} source
   * @param {Cache} cache
   */
  constructor(source, cache) {
    this.#source = source;
    this.#cache = cache;
    this.#lookups = new Lookups(source, cache);
  }

  /** @returns {bigint} */
  get commitLsn() {
    return this.#source.commitLsn();
  }

  /** @returns {number} */
  get xid() {
    return this.#source.xid();
  }

  get committedAt() {
    return new Date(Number(this.#source.committedAt() / 1000n));
  }

  /** @returns {string} Such as `bound`, `unattributed` or `forged_marker`. */
  get attribution() {
    return this.#source.attribution();
  }

  /**
   * The ledger row, by column. Trust it only when the attribution is `bound`.
   * @returns {Record<string, string | undefined> | null}
   */
  get action() {
    const columns = this.#source.action();
    return columns.length > 0 ? Object.fromEntries(columns) : null;
  }

  /** @returns {string[]} Such as `images_truncated` or `truncate:public.orders`. */
  get flags() {
    return this.#source.flagNames();
  }

  /** @returns {string} */
  get changesDigest() {
    return this.#source.changesDigest();
  }

  /** @returns {Message[]} */
  messages() {
    return this.#source.messages().map(({ prefix, content, afterSeq }) => ({
      prefix,
      content: localBytes(content),
      afterSeq: Number(afterSeq),
      json: () => parseJson(utf8.decode(content)),
    }));
  }

  /**
   * Each table with a change, partitions on their own.
   * @returns {readonly ChangedTable[]}
   */
  tables() {
    this.#tables ??= this.#fetchTables();
    return this.#tables;
  }

  /**
   * Of one table, or of all.
   * @param {string | TableName | null} [table]
   * @returns {Counts}
   */
  counts(table) {
    const sum = { inserts: 0, updates: 0, deletes: 0, truncates: 0, total: 0 };
    for (const { counts } of this.#matching(table)) {
      sum.inserts += counts.inserts;
      sum.updates += counts.updates;
      sum.deletes += counts.deletes;
      sum.truncates += counts.truncates;
      sum.total += counts.total;
    }
    return sum;
  }

  /**
   * For each column that updates changed, how many did. Exact.
   * @param {string | TableName} table
   * @returns {Map<string, number>}
   */
  changedColumns(table) {
    if (this.counts(table).updates === 0) return new Map();
    const counts = this.#source.changedColumns(this.#cache.watchedNames.resolve(table));
    return new Map(counts.map(([column, count]) => [column, Number(count)]));
  }

  /**
   * The kept changes of one table or of all, in order, and `only` of some operations.
   * @param {string | TableName | null} [table]
   * @param {Operation[]} only
   */
  changes(table, ...only) {
    for (const operation of only) {
      if (!ALL_OPERATIONS.includes(operation)) {
        throw new TypeError(`\`${operation}\` is not insert, update, delete or truncate`);
      }
    }
    const wanted = only.length > 0 ? only : ALL_OPERATIONS;
    // A table with nothing to show is not read, so what was cut from it makes no gap.
    const entries = this.#matching(table).filter(({ counts }) =>
      wanted.some((operation) => counts[`${operation}s`] > 0),
    );
    return this.#read(entries, wanted);
  }

  /** @param {string | TableName} table */
  inserts(table) {
    return this.changes(named(table), "insert");
  }

  /** @param {string | TableName} table */
  updates(table) {
    return this.changes(named(table), "update");
  }

  /**
   * A truncate is not among them.
   * @param {string | TableName} table
   */
  deletes(table) {
    return this.changes(named(table), "delete");
  }

  /**
   * The row with this primary key just after the transaction, or null if there was none.
   * Throws `RowUnknown` when the host cannot tell.
   * @param {string | TableName} table
   * @param {KeyPart[]} key
   */
  lookup(table, ...key) {
    return this.#lookups.find(table, key, "after");
  }

  /**
   * As `lookup`, just before the transaction.
   * @param {string | TableName} table
   * @param {KeyPart[]} key
   */
  lookupBefore(table, ...key) {
    return this.#lookups.find(table, key, "before");
  }

  #fetchTables() {
    const numbers = this.#source.packedTables();
    const tables = [];
    for (let index = 0; index * NUMBERS_PER_TABLE < numbers.length; index++) {
      const start = index * NUMBERS_PER_TABLE;
      const table = this.#cache.changedLayouts.get(numbers[start], () =>
        this.#source.tableAt(index),
      );
      const inserts = Number(numbers[start + 1]);
      const updates = Number(numbers[start + 2]);
      const deletes = Number(numbers[start + 3]);
      const truncates = Number(numbers[start + 4]);
      const total = inserts + updates + deletes + truncates;
      const counts = { inserts, updates, deletes, truncates, total };
      tables.push({ index, table, counts, kept: Number(numbers[start + 5]) });
    }
    return tables;
  }

  /** @param {string | TableName | null} [table] */
  #matching(table) {
    if (table === undefined || table === null) return this.tables();
    const name = this.#cache.watchedNames.resolve(table);
    return this.tables().filter(({ table }) => table.name === name || table.root === name);
  }

  /**
   * @param {ChangedTable[]} entries
   * @param {Operation[]} wanted
   * @returns {Generator<Change, void>}
   */
  *#read(entries, wanted) {
    const tables = this.tables();
    const indexes = new Uint32Array(entries.map(({ index }) => index));
    // By the exact count, not the kept one: the host must see that cut changes were wanted.
    let unread = entries.reduce((sum, { counts }) => sum + counts.total, 0);
    let afterSeq = 0;
    while (unread > 0) {
      const page = this.#source.packedPage(indexes, BigInt(afterSeq));
      if (page.length === 0) return;
      let start = 0;
      let end = 0;
      while (end < page.length) {
        const { table } = tables[packed.readU32(page, end)];
        start = end + 4;
        end = start + packed.readU32(page, start);
        unread--;
        if (wanted.includes(OPERATIONS[page[start + packed.OP_AT]])) {
          const image = page[start + packed.IMAGES_AT] & packed.NEW || packed.OLD;
          // A copy, so that a change that is held does not hold its page.
          yield new Change(table, page.slice(start, end), image);
        }
      }
      afterSeq = packed.seq(page.subarray(start));
    }
  }
}

/**
 * A misspelt setting is `undefined`, which must not stand for every table.
 * @param {string | TableName} table
 */
function named(table) {
  if (!table) throw new TypeError(`a table's name cannot be ${JSON.stringify(table)}`);
  return table;
}
