// Checks the `[settings]` table, with errors that name the key.

import { Decimal } from "./decimal.js";
import { PluginError, choices } from "./errors.js";

/**
 * @template T
 * @typedef {object} SettingType
 * @property {(value: unknown, path: string) => T} fromSetting
 * @property {() => T} [ifMissing]
 */

/** @typedef {Record<string, SettingType<unknown>>} Schema */

/**
 * @template {Schema} S
 * @typedef {{[Key in keyof S]: ReturnType<S[Key]["fromSetting"]>}} Settings
 */

/** @param {unknown} value */
function kindOf(value) {
  if (typeof value === "string") return "a string";
  if (typeof value === "number") return "an integer";
  if (typeof value === "boolean") return "true or false";
  if (value instanceof Decimal) return "a number";
  return Array.isArray(value) ? "a list" : "a table";
}

/**
 * @param {string} expected
 * @param {unknown} value
 * @param {string} path
 */
export function mismatch(expected, value, path) {
  return new PluginError(`${path}: expected ${expected}, but it is ${kindOf(value)}`);
}

/**
 * @param {ReturnType<typeof kindOf>} kind
 * @param {unknown} value
 * @param {string} path
 * @returns {any}
 */
export function expect(kind, value, path) {
  if (kindOf(value) !== kind) throw mismatch(kind, value, path);
  return value;
}

/**
 * Throws at once for a type that no setting can have, so that the build fails.
 * @template T
 * @param {SettingType<T>} type
 * @param {string} what
 */
export function settingType(type, what) {
  if (typeof type?.fromSetting === "function") return type;
  throw new TypeError(`${what} needs a type that a setting can have, such as types.text`);
}

/**
 * A table with these keys and no others.
 * @template {Schema} S
 * @param {S} schema
 * @returns {SettingType<Settings<S>>}
 */
export function object(schema) {
  const keys = Object.keys(schema);
  for (const key of keys) settingType(schema[key], `the setting \`${key}\``);
  return {
    fromSetting(value, path) {
      const given = expect("a table", value, path);
      const unknown = Object.keys(given).find((key) => !keys.includes(key));
      if (unknown !== undefined) {
        throw new PluginError(`${path}: unknown key \`${unknown}\`; ${choices(keys)}`);
      }
      const entries = keys.map((key) => {
        const { fromSetting, ifMissing } = schema[key];
        if (Object.hasOwn(given, key)) return [key, fromSetting(given[key], `${path}.${key}`)];
        if (ifMissing) return [key, ifMissing()];
        throw new PluginError(`${path}: missing key \`${key}\``);
      });
      return Object.fromEntries(entries);
    },
  };
}

/**
 * @template T
 * @param {SettingType<T>} type
 * @returns {SettingType<T[]>}
 */
export function list(type) {
  settingType(type, "types.list");
  return {
    fromSetting(value, path) {
      /** @type {unknown[]} */
      const items = expect("a list", value, path);
      return items.map((item, index) => type.fromSetting(item, `${path}[${index}]`));
    },
  };
}

/**
 * A table with any keys.
 * @template T
 * @param {SettingType<T>} type
 * @returns {SettingType<Map<string, T>>}
 */
export function map(type) {
  settingType(type, "types.map");
  return {
    fromSetting(value, path) {
      const entries = Object.entries(expect("a table", value, path));
      return new Map(entries.map(([key, item]) => [key, type.fromSetting(item, `${path}.${key}`)]));
    },
  };
}

/**
 * @template {string} T
 * @param {T[]} known
 * @returns {SettingType<T>}
 */
export function oneOf(...known) {
  return {
    fromSetting(value, path) {
      const word = expect("a string", value, path);
      if (known.includes(word)) return word;
      throw new PluginError(`${path}: unknown value \`${word}\`; ${choices(known)}`);
    },
  };
}

/**
 * A setting that may be left out.
 * @template T
 * @template [Default=null]
 * @param {SettingType<T>} type
 * @param {Default} [fallback]
 * @returns {SettingType<NoInfer<T | Default>>}
 */
export function optional(type, fallback) {
  const { fromSetting } = settingType(type, "types.optional");
  return { fromSetting, ifMissing: () => /** @type {Default} */ (fallback ?? null) };
}

/**
 * @template T
 * @param {new (typed: string) => T} Name
 * @returns {SettingType<T>}
 */
export function resolved(Name) {
  return {
    fromSetting(value, path) {
      const typed = expect("a string", value, path);
      try {
        return new Name(typed);
      } catch (error) {
        throw error instanceof PluginError ? new PluginError(`${path}: ${error.message}`) : error;
      }
    },
  };
}
