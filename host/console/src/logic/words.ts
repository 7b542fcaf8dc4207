// Numbers, times and records in words.

import { OPERATIONS, type ShortTransaction } from "../api/types";

export function number(value: number): string {
  return value.toLocaleString("en-US");
}

export function counted(count: number, noun: string): string {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function bytes(count: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), units.length - 1);
  return `${power === 0 ? count : (count / 1024 ** power).toFixed(1)} ${units[power]}`;
}

export function duration(seconds: number): string {
  if (seconds >= 1) return `${seconds.toFixed(1)} s`;
  return seconds >= 0.001 ? `${(seconds * 1e3).toFixed(1)} ms` : `${(seconds * 1e6).toFixed(0)} µs`;
}

/** To the second, in UTC like every time that pgwitness prints. */
export function time(at: string): string {
  return at.replace("T", " ").replace(/(\.\d+)?Z$/, "");
}

export function sentence(text: string): string {
  // A name keeps its case.
  const startsWithWord = /^[a-z]+[ :,]/.test(text);
  return (
    (startsWithWord ? text.charAt(0).toUpperCase() + text.slice(1) : text) + (/[.?!]$/.test(text) ? "" : ".")
  );
}

export function firstFew(items: string[], shown = 4): string {
  const more = items.length > shown ? [`and ${number(items.length - shown)} more`] : [];
  return [...items.slice(0, shown), ...more].join(", ");
}

/** Such as `public.orders: 1 insert, 2 updates`, for each table. */
export function effects(transaction: Pick<ShortTransaction, "counts">): string[] {
  return Object.entries(transaction.counts).map(([table, counts]) => {
    const done = OPERATIONS.filter((operation) => counts[operation] > 0);
    return `${table}: ${done.map((operation) => counted(counts[operation], operation)).join(", ")}`;
  });
}

/** Spells out what would be invisible, or could reorder the text around it. */
export function visible(text: string): string {
  const hidden = /[^\P{Cc}\n\t]|[\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu;
  return text.replace(hidden, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}
