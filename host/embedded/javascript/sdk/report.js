// Findings.

import { report } from "pgwitness:plugin/host@1.1.0";

import { Change } from "./change.js";

/**
 * @typedef {object} Options
 * @property {Change | Iterable<Change>} [at] The changes that the finding is about.
 * @property {"info" | "warning" | "error" | "critical"} [severity]
 */

// The host records no more of them.
const MAX_CHANGES_PER_FINDING = 100;

/**
 * A `code` is a stable name: 1 to 64 letters, digits, `_`, `-` or `.`.
 * The host limits how many findings one call may make, so sum up rather than flood.
 */
export class Report {
  /**
   * A policy was broken.
   * @param {string} code
   * @param {string} message
   * @param {Options} options
   */
  violation(code, message, { at, severity = "error" } = {}) {
    report({ code, class: "violation", severity, message, changes: positions(at) });
  }

  /**
   * A policy could not be checked.
   * @param {string} code
   * @param {string} message
   * @param {Options} options
   */
  gap(code, message, { at, severity = "warning" } = {}) {
    report({ code, class: "gap", severity, message, changes: positions(at) });
  }

  /**
   * Worth recording, with no effect on the verdict.
   * @param {string} code
   * @param {string} message
   * @param {Options} options
   */
  note(code, message, { at, severity = "info" } = {}) {
    report({ code, class: "note", severity, message, changes: positions(at) });
  }
}

/** @param {Options["at"]} at */
function positions(at = []) {
  const seqs = [];
  for (const change of at instanceof Change ? [at] : at) {
    if (!(change instanceof Change)) throw new TypeError("`at` takes a change, or several");
    seqs.push(BigInt(change.seq));
    if (seqs.length === MAX_CHANGES_PER_FINDING) break;
  }
  return new BigUint64Array(seqs);
}
