// Joins a plugin to the host's calls.

import { Cache } from "./cache.js";
import { PluginError, choices } from "./errors.js";
import { parseJson } from "./json.js";
import { TableName } from "./names.js";
import { Report } from "./report.js";
import { object } from "./settings.js";
import { Transaction } from "./transaction.js";

/** @import { Schema, Settings } from "./settings.js" */

/**
 * Something in the stream other than a transaction.
 * @typedef {object} Notice
 * @property {string} kind `boundary`, `gap`, `halt` or `event`.
 * @property {string} code
 * @property {string[]} tables
 * @property {string} detail
 * @property {string} json The whole record, in the record format.
 */

/**
 * @template {Schema} S
 * @typedef {object} Definition
 * @property {string} name
 * @property {string} version
 * @property {string} [summary] One sentence on what the plugin checks.
 * @property {S} [settings] The type of each key of the `[settings]` table.
 * @property {string} [settingsToml] What `pgwitness plugin add` writes after a `[settings]` line.
 * @property {(settings: Settings<S>) => (string | TableName)[] | void} [configure]
 *   Runs for each new boundary. Returns the tables to hear of, or nothing for all.
 *   An exception refuses the settings or the boundary.
 * @property {(tx: Transaction, report: Report, settings: Settings<S>) => void} onTransaction
 *   An exception becomes the gap finding `plugin_failed`, and five in a row suspend the plugin.
 * @property {(notice: Notice, report: Report, settings: Settings<S>) => void} [onNotice]
 */

const TEXTS = ["name", "version", "summary", "settingsToml"];
const METHODS = ["configure", "onTransaction", "onNotice"];
const REQUIRED = ["name", "version", "onTransaction"];

/**
 * Export the result as `hooks` from plugin.js.
 * The host may rebuild a plugin between any two calls, so keep what matters in `state`.
 * @template {Schema} S
 * @param {Definition<S>} definition
 * @returns {typeof import("pgwitness:plugin/hooks@1.1.0")}
 */
export function plugin(definition) {
  check(definition);
  const { name, version, summary = "", settingsToml = "" } = definition;
  const schema = object(definition.settings ?? /** @type {S} */ ({}));
  const report = new Report();
  /** @type {Settings<S>} */
  let settings;
  /** @type {Cache} */
  let cache;

  // A thrown string becomes the call's `err`, where a thrown Error would trap.
  return {
    describe: () => ({ name, version, summary, settings: settingsToml }),

    configure(json) {
      try {
        cache = new Cache();
        settings = schema.fromSetting(parseJson(json), "settings");
        return asTyped(definition.configure?.(settings));
      } catch (error) {
        throw error instanceof PluginError ? error.message : explain(error);
      }
    },

    onTransaction(tx) {
      try {
        finished(definition.onTransaction(new Transaction(tx, cache), report, settings));
      } catch (error) {
        throw explain(error);
      }
    },

    onNotice(notice) {
      try {
        finished(definition.onNotice?.(notice, report, settings));
      } catch (error) {
        throw explain(error);
      }
    },
  };
}

/**
 * A misspelt or `async` method would let every transaction pass.
 * @param {Record<string, unknown>} definition
 */
function check(definition) {
  const known = [...TEXTS, "settings", ...METHODS];
  for (const [key, value] of Object.entries(definition)) {
    if (!known.includes(key)) throw new TypeError(`a plugin has no \`${key}\`; ${choices(known)}`);
    if (TEXTS.includes(key) && typeof value !== "string") {
      throw new TypeError(`a plugin's \`${key}\` must be a string`);
    }
    if (METHODS.includes(key) && value?.constructor !== Function) {
      throw new TypeError(`a plugin's \`${key}\` must be a function, with no \`async\` or \`*\``);
    }
  }
  const missing = REQUIRED.find((key) => !(key in definition));
  if (missing) throw new TypeError(`a plugin needs \`${missing}\``);
}

/**
 * A promise hides its exception, and a generator has not run.
 * @param {any} result What a hook returned.
 */
function finished(result) {
  if (typeof result?.then === "function" || typeof result?.next === "function") {
    throw new TypeError("a hook must finish before it returns; take out `async` or `*`");
  }
}

/** @param {(string | TableName)[] | void} tables */
function asTyped(tables) {
  if (!tables) return undefined;
  if (!Array.isArray(tables)) throw new TypeError("configure must return a list of tables");
  return tables.map((table) => (table instanceof TableName ? table.typed : table));
}

/**
 * The exception's text, and the last line of the plugin's own code that it came through.
 * @param {unknown} error
 */
function explain(error) {
  const text = error instanceof PluginError ? error.message : String(error);
  const frames = String(Object(error).stack).matchAll(/@(.+):(\d+):\d+$/gm);
  for (const [, path, line] of frames) {
    if (!/(^|\/)sdk\/|initializer\.js$/.test(path)) {
      return `${text} (${path.slice(path.lastIndexOf("/") + 1)}:${line})`;
    }
  }
  return text;
}
