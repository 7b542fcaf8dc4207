// The types that a column is read as, and that a setting has.

import { Decimal } from "./decimal.js";
import { parseJson } from "./json.js";
import { ColumnName, MirroredTable, TableName } from "./names.js";
import { expect, mismatch, resolved } from "./settings.js";

export { list, map, object, oneOf, optional } from "./settings.js";

/** @import { SettingType } from "./settings.js" */

/**
 * @template T
 * @typedef {object} ColumnType
 * @property {string} expected
 * @property {(text: string) => T | undefined} fromText Undefined if the text is not of the type.
 * @property {boolean} [allowsNull]
 * @property {boolean} [rounds]
 */

/**
 * @template T
 * @typedef {ColumnType<T> & SettingType<T>} Type
 */

const INTEGER = /^-?\d+$/;
const FLOAT = /^(?:-?(?:\d+(?:\.\d+)?(?:e[+-]?\d+)?|Infinity)|NaN)$/;
const TIMESTAMP =
  /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d:\d\d)(\.\d{1,3})?\d*(?:Z|([+-]\d\d)(:\d\d)?)?)?$/;
const BOOLEANS = new Map(Object.entries({ t: true, true: true, f: false, false: false }));

/** @type {Type<string>} */
export const text = {
  expected: "text",
  fromText: (text) => text,
  fromSetting: (value, path) => expect("a string", value, path),
};

/** @type {Type<boolean>} */
export const boolean = {
  expected: "a boolean",
  fromText: (text) => BOOLEANS.get(text),
  fromSetting: (value, path) => expect("true or false", value, path),
};

/** @type {Type<number>} One that a `number` cannot hold exactly is an error. */
export const integer = {
  expected: "an integer that fits a number; read it as types.bigint",
  fromText(text) {
    const number = Number(text);
    return INTEGER.test(text) && Number.isSafeInteger(number) ? number : undefined;
  },
  fromSetting: (value, path) => expect("an integer", value, path),
};

/** @type {Type<bigint>} */
export const bigint = {
  expected: "an integer",
  fromText: (text) => (INTEGER.test(text) ? BigInt(text) : undefined),
  fromSetting(value, path) {
    if (typeof value === "string" || Array.isArray(value) || !INTEGER.test(String(value))) {
      throw mismatch("an integer", value, path);
    }
    return BigInt(String(value));
  },
};

/** @type {Type<Decimal>} */
export const decimal = {
  expected: "a finite number",
  fromText: Decimal.parse,
  fromSetting(value, path) {
    const number = Array.isArray(value) ? undefined : Decimal.parse(String(value));
    if (!number) throw mismatch("a number", value, path);
    return number;
  },
};

/** @type {Type<number>} Not for a `numeric` or `int8` column. */
export const float = {
  expected: "a number",
  rounds: true,
  fromText: (text) => (FLOAT.test(text) ? Number(text) : undefined),
  fromSetting: (value, path) => Number(decimal.fromSetting(value, path).toString()),
};

/** @type {ColumnType<Date>} To the millisecond. One with no offset is taken as UTC. */
export const timestamp = {
  expected: "a date or timestamp",
  fromText(text) {
    const [, day, time = "00:00:00", fraction = ".", hours = "+00", minutes = ":00"] =
      TIMESTAMP.exec(text) ?? [];
    const date = new Date(`${day}T${time}${fraction.padEnd(4, "0")}${hours}${minutes}`);
    return day && !Number.isNaN(date.getTime()) ? date : undefined;
  },
};

/** @type {ColumnType<any>} A number in it is a `Decimal`, unless it is written as a safe integer. */
export const json = {
  expected: "JSON",
  fromText(text) {
    try {
      return parseJson(text);
    } catch {
      return undefined;
    }
  },
};

/**
 * A column that may be NULL.
 * @template T
 * @param {ColumnType<T>} type
 * @returns {ColumnType<T | null>}
 */
export function nullable(type) {
  return { ...type, allowsNull: true };
}

export const tableName = resolved(TableName);
export const mirroredTable = resolved(MirroredTable);
export const columnName = resolved(ColumnName);
