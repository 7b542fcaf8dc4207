import { Decimal } from "./decimal.js";

/**
 * As `JSON.parse`, but a number is a `Decimal` unless it is written as a safe integer.
 * @param {string} text
 * @returns {any}
 */
export function parseJson(text) {
  return JSON.parse(text, exactly);
}

/**
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function exactly(_key, value, { source = "" } = {}) {
  if (typeof value !== "number") return value;
  return Number.isSafeInteger(value) && String(value) === source ? value : Decimal.from(source);
}
