import type { Boundary, Layout } from "../api/types";
import { own } from "./names";

/** What is otherwise in a boundary than in the one before it, in words. */
export function boundaryChanges(before: Boundary, after: Boundary): string[] {
  const lists: [string, (boundary: Boundary) => string[] | null | undefined][] = [
    ["watched", (it) => it.watched_tables],
    ["writable", (it) => it.writable_tables],
    ["sensitive", (it) => it.sensitive_columns],
    ["mirrored", (it) => it.mirrored_tables],
    ["a watched partition", (it) => Object.keys(it.tables).filter((name) => it.tables[name]?.root)],
  ];
  const changes = lists.flatMap(([quality, of]) => {
    const [then, now] = [of(before) ?? [], of(after) ?? []];
    return [
      ...missingFrom(then, now).map((name) => `${name} is now ${quality}`),
      ...missingFrom(now, then).map((name) => `${name} is no longer ${quality}`),
    ];
  });
  for (const [table, layout] of Object.entries(after.tables)) {
    const earlier = own(before.tables, table);
    if (earlier) changes.push(...layoutChanges(earlier, layout).map((change) => `${table} ${change}`));
  }
  return changes;
}

function missingFrom(list: string[], names: string[]): string[] {
  const present = new Set(list);
  return names.filter((name) => !present.has(name));
}

function layoutChanges(before: Layout, after: Layout): string[] {
  const [then, now] = [before, after].map((it) => new Map(it.columns.map(({ name, type }) => [name, type])));
  const changes = [];
  for (const [name, type] of now ?? []) {
    const earlier = then?.get(name);
    if (earlier === undefined) changes.push(`gained the column ${name} (${type})`);
    else if (earlier !== type) changes.push(`has ${name} as ${type}, and not ${earlier}`);
  }
  changes.push(
    ...before.columns.filter(({ name }) => !now?.has(name)).map(({ name }) => `lost the column ${name}`),
  );
  if (before.key.join() !== after.key.join()) changes.push(`has the primary key (${after.key.join(", ")})`);
  return changes;
}
