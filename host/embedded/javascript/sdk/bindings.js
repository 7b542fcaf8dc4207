// The bindings run in a realm of their own. What they return or throw fails `instanceof`.

import { PluginError } from "./errors.js";

/**
 * Calls a function of the host that can refuse.
 * @template T
 * @param {() => T} call
 */
export function ask(call) {
  try {
    return call();
  } catch (error) {
    const { payload } = Object(error);
    throw typeof payload === "string" ? new PluginError(payload) : error;
  }
}

/**
 * A copy in the plugin's realm, for bytes that its own code will see.
 * @param {Uint8Array} bytes
 * @returns {Uint8Array}
 */
export function localBytes(bytes) {
  return new Uint8Array(bytes);
}
