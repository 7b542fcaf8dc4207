import { localBytes } from "./bindings.js";
import { Unreadable } from "./errors.js";

/** @typedef {"absent" | "text" | "null" | "not_sent" | "sensitive" | "raw" | "cut"} Kind */

export const WHY_NO_TEXT = {
  absent: "it is absent from the row's image",
  null: "it is NULL",
  not_sent: "Postgres did not send it; set REPLICA IDENTITY FULL on the table",
  sensitive: "it is sensitive, so only its digest is known",
  raw: "it is not text in the database's encoding",
  cut: "it was too large to keep",
};

/** A value may start with a byte-order mark, which is then part of it. */
export const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

/** What is known of one column of one row. Look at `kind` first. */
export class Value {
  #bytes;

  /**
   * @param {Kind} kind
   * @param {Uint8Array} bytes
   */
  constructor(kind, bytes) {
    /** @type {Kind} */
    this.kind = kind;
    this.#bytes = bytes;
  }

  /** Postgres's text form. Any other kind throws `Unreadable`. */
  get text() {
    if (this.kind !== "text") throw new Unreadable(WHY_NO_TEXT[this.kind]);
    return utf8.decode(this.#bytes);
  }

  /** Of a sensitive or cut value. Equal values of one kind have equal digests. */
  get digest() {
    if (this.kind !== "cut") return utf8.decode(this.#bytesOf("sensitive"));
    const sha256 = this.#bytes.subarray(8);
    return Array.from(sha256, (byte) => byte.toString(16).padStart(2, "0")).join("");
  }

  /** How many bytes a cut value had. */
  get size() {
    const { buffer, byteOffset } = this.#bytesOf("cut");
    return Number(new DataView(buffer, byteOffset).getBigUint64(0, true));
  }

  /** The bytes of a raw value. */
  get raw() {
    return localBytes(this.#bytesOf("raw"));
  }

  toString() {
    if (this.kind === "text") return this.text;
    return this.kind === "null" ? "NULL" : `<${this.kind.replace("_", " ")}>`;
  }

  /**
   * Otherwise `value == "NULL"` would hold for a NULL.
   * @returns {never}
   */
  valueOf() {
    throw new TypeError("a Value cannot be compared; compare its `kind`, `text` or `digest`");
  }

  /** @param {Kind} kind */
  #bytesOf(kind) {
    if (this.kind !== kind) throw new Unreadable(`the value's kind is ${this.kind}, not ${kind}`);
    return this.#bytes;
  }
}
