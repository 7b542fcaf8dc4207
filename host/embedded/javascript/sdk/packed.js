// Reads the form of a change that the WIT describes under `packed-changes`.

/** @import { Kind } from "./value.js" */

export const OLD = 1;
export const NEW = 2;

export const OP_AT = 16;
export const IMAGES_AT = 17;
const WIDTH_AT = 4;
const SEQ_AT = 8;
const CELLS_AT = 18;

/** @type {Kind[]} */
const KINDS = ["absent", "text", "null", "not_sent", "sensitive", "raw", "cut"];
const KIND_MASK = 0b111;
const CHANGED_BIT = 0b1000;
const END_SHIFT = 4;

const NO_BYTES = new Uint8Array();

/**
 * @param {Uint8Array} bytes
 * @param {number} at
 */
export function readU32(bytes, at) {
  return (bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24)) >>> 0;
}

/** @param {Uint8Array} change */
export function seq(change) {
  return readU32(change, SEQ_AT) + readU32(change, SEQ_AT + 4) * 2 ** 32;
}

/**
 * @param {Uint8Array} change
 * @param {number} image
 * @param {number} position
 * @returns {{kind: Kind, bytes: Uint8Array}}
 */
export function cell(change, image, position) {
  const images = change[IMAGES_AT];
  const width = readU32(change, WIDTH_AT);
  if (position >= width || !(images & image)) return { kind: "absent", bytes: NO_BYTES };
  const hasBoth = images === (OLD | NEW);
  const index = hasBoth && image === NEW ? position + width : position;
  const cell = readU32(change, CELLS_AT + 4 * index);
  const data = CELLS_AT + (hasBoth ? 8 : 4) * width;
  const start = index > 0 ? readU32(change, CELLS_AT + 4 * (index - 1)) >>> END_SHIFT : 0;
  const bytes = change.subarray(data + start, data + (cell >>> END_SHIFT));
  return { kind: KINDS[cell & KIND_MASK], bytes };
}

/**
 * @param {Uint8Array} change
 * @param {number} position
 */
export function isChanged(change, position) {
  const images = change[IMAGES_AT];
  const width = readU32(change, WIDTH_AT);
  if (position >= width || !(images & NEW)) return false;
  const index = images & OLD ? position + width : position;
  return (change[CELLS_AT + 4 * index] & CHANGED_BIT) !== 0;
}
