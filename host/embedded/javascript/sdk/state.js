// Durable key-value state. It commits with the transaction in hand, unless the call fails.

import * as host from "pgwitness:plugin/state@1.1.0";

import { localBytes } from "./bindings.js";

/**
 * @param {string} key
 * @returns {Uint8Array | null}
 */
export function get(key) {
  const stored = host.get(key);
  return stored ? localBytes(stored) : null;
}

/**
 * @param {string} key
 * @param {Uint8Array} value
 */
export function set(key, value) {
  if (!(value instanceof Uint8Array)) {
    throw new TypeError("state.set takes a Uint8Array; for other values, use state.save");
  }
  host.set(key, value);
}

/** @param {string} key */
function remove(key) {
  host.delete(key);
}

export { remove as delete };

/**
 * The keys that start with `prefix`, in byte order.
 * @returns {string[]}
 */
export function keys(prefix = "") {
  return host.keys(prefix);
}

/**
 * What `save` stored, or else the default.
 * @param {string} key
 * @param {unknown} [fallback]
 * @returns {any}
 */
export function load(key, fallback = null) {
  const stored = get(key);
  return stored ? JSON.parse(new TextDecoder().decode(stored)) : fallback;
}

/**
 * Stores a value as JSON. A `Decimal` becomes its text.
 * @param {string} key
 * @param {unknown} value
 */
export function save(key, value) {
  set(key, new TextEncoder().encode(JSON.stringify(value ?? null, lossless)));
}

/**
 * JSON would silently store a Map or a Set as `{}`, and NaN as null.
 * @param {string} _key
 * @param {unknown} value
 */
function lossless(_key, value) {
  const isLost = typeof value === "number" && !Number.isFinite(value);
  if (isLost || value instanceof Map || value instanceof Set) {
    throw new TypeError("state.save takes only what JSON can hold: no Map, Set, NaN or Infinity");
  }
  return value;
}
