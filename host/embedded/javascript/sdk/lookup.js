// Rows of the mirrored tables.

import { layout, packedLookup } from "pgwitness:plugin/mirror@1.1.0";

import { ask } from "./bindings.js";
import { Decimal } from "./decimal.js";
import { RowUnknown } from "./errors.js";
import { NEW } from "./packed.js";
import { FoundRow } from "./row.js";
import { Value } from "./value.js";

/** @import { Transaction as Source } from "pgwitness:plugin/evidence@1.1.0" */
/** @import { Cache } from "./cache.js" */
/** @import { TableName } from "./names.js" */
/** @import { Row } from "./row.js" */

/** @typedef {string | number | bigint | boolean | Decimal | Value | null} KeyPart */

const MAX_ANSWERS = 1024;

/**
 * One call's lookups. Recent answers are kept, because in ComponentizeJS each question to the host
 * makes all later ones in the call a little slower.
 */
export class Lookups {
  #source;
  #cache;
  /** @type {Map<string, Row | null>} */
  #answers = new Map();

  /**
   * @param {Source} source
   * @param {Cache} cache
   */
  constructor(source, cache) {
    this.#source = source;
    this.#cache = cache;
  }

  /**
   * @param {string | TableName} table
   * @param {KeyPart[]} key
   * @param {"before" | "after"} when
   */
  find(table, key, when) {
    const name = this.#cache.mirroredNames.resolve(table);
    // No primary key holds a NULL.
    if (key.some((part) => part === null || (part instanceof Value && part.kind === "null"))) {
      return null;
    }
    const texts = key.map(text);
    const question = JSON.stringify([name, texts, when]);
    let row = this.#answers.get(question);
    if (row === undefined) {
      row = this.#fetch(name, texts, when);
      if (this.#answers.size >= MAX_ANSWERS) this.#answers.clear();
      this.#answers.set(question, row);
    }
    return row;
  }

  /**
   * @param {string} name
   * @param {string[]} key
   * @param {"before" | "after"} when
   * @returns {Row | null}
   */
  #fetch(name, key, when) {
    const answer = ask(() => packedLookup(this.#source, name, key, when));
    if (answer.tag === "missing") return null;
    if (answer.tag === "unknown") {
      throw new RowUnknown(`a row of ${name} is not known: ${answer.val}`);
    }
    const [id, row] = answer.val;
    const table = this.#cache.mirroredLayouts.get(id, () => layout(this.#source, name));
    return new FoundRow(table, row, NEW);
  }
}

/**
 * The host compares keys as Postgres prints them, so a type it prints otherwise is refused.
 * @param {KeyPart} part
 */
function text(part) {
  if (typeof part === "string") return part;
  if (typeof part === "bigint" || Number.isSafeInteger(part) || part instanceof Decimal) {
    return String(part);
  }
  if (typeof part === "boolean") return part ? "t" : "f";
  if (part instanceof Value) return part.text;
  throw new TypeError("a key must be text, an exact integer, a Decimal, a boolean or a Value");
}
