// Records spell a name bare, and the API's parameters as SQL does.

import type { Change, Layout, Value } from "../api/types";

/** A column's name may be that of something which every object has, such as `constructor`. */
export function own<T>(object: Record<string, T> | undefined, name: string): T | undefined {
  return object && Object.hasOwn(object, name) ? object[name] : undefined;
}

export function quoted(name: string): string {
  return /^[a-z_][a-z0-9_]*$/.test(name) ? name : `"${name.replaceAll('"', '""')}"`;
}

export function typedTable(layout: Layout): string {
  return `${quoted(layout.schema)}.${quoted(layout.name)}`;
}

/** Each part of a name that follows SQL's rules. */
export function nameParts(typed: string): string[] {
  const bare = (part: string) => part.trim().replace(/[A-Z]/g, (letter) => letter.toLowerCase());
  const parts = typed.trim().match(/"(?:[^"]|"")*"|[^."]+/g) ?? [];
  return parts.map((part) => (part.startsWith('"') ? part.slice(1, -1).replaceAll('""', '"') : bare(part)));
}

export function recordedTable(typed: string): string {
  const parts = nameParts(typed);
  return (parts.length === 1 ? ["public", ...parts] : parts).join(".");
}

/** A table, and those that it is a partition or child of. */
export function namesOf(table: string, layout: Layout | undefined): string[] {
  return [table, ...(layout?.root ? [layout.root] : []), ...(layout?.also_under ?? [])];
}

function searchable(value: Value): string | undefined {
  if ("t" in value) return value.t;
  return "d" in value ? value.d : undefined;
}

/** The parameters of the row's history, if its key can be searched by. */
export function rowSearch(change: Change, layout: Layout | undefined): URLSearchParams | undefined {
  if (!change.key || !layout) return undefined;
  const search = new URLSearchParams({ table: typedTable(layout) });
  for (const [column, value] of Object.entries(change.key)) {
    const text = searchable(value);
    if (text === undefined) return undefined;
    search.append("key", `${quoted(column)}=${text}`);
  }
  return search;
}

export function lsn(text: string): bigint {
  const [high, low] = text.split("/");
  return (BigInt(`0x${high}`) << 32n) + BigInt(`0x${low}`);
}
