// The host's log. Keep row values out of it.

import { log } from "pgwitness:plugin/host@1.1.0";

/** @param {string} message */
export function debug(message) {
  log("debug", String(message));
}

/** @param {string} message */
export function info(message) {
  log("info", String(message));
}

/** @param {string} message */
export function warn(message) {
  log("warn", String(message));
}

/** @param {string} message */
export function error(message) {
  log("error", String(message));
}
