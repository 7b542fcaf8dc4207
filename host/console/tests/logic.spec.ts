// Pure logic, with no browser.

import { expect, test } from "@playwright/test";

import type { Boundary, ShortTransaction } from "../src/api/types";
import { boundaryChanges } from "../src/logic/boundaryChanges";
import { advance, startFeed } from "../src/logic/feed";
import { compareFootprint } from "../src/logic/footprint";
import { own, recordedTable, rowSearch } from "../src/logic/names";
import { sentence, visible } from "../src/logic/words";

const layout = { schema: "Sales", name: 'a"b', key: ["Id"], columns: [{ name: "Id", type: "int4" }] };

test("names are quoted and read back as SQL has them", () => {
  const search = rowSearch({ seq: 1, op: "I", table: "", key: { Id: { t: "a=b" } } }, layout);
  expect([...search!]).toEqual([
    ["table", '"Sales"."a""b"'],
    ["key", '"Id"=a=b'],
  ]);
  expect([search!.get("table")!, "Orders", '"a.b"'].map(recordedTable)).toEqual([
    'Sales.a"b',
    "public.orders",
    "public.a.b",
  ]);
  expect(own({}, "constructor")).toBeUndefined();
});

test("what could hide or reorder text is spelt out, and lines stay", () => {
  expect(visible("a\u202e\u001b[2J\n\té😀")).toBe("a\\u{202e}\\u{1b}[2J\n\té😀");
});

test("a footprint counts partitions under their table, and may be anything", () => {
  const compare = (content: string) =>
    compareFootprint({
      messages: [{ prefix: "pgwitness.footprint", content }],
      counts: { "public.p1": { insert: 1, update: 2, delete: 0, truncate: 0 } },
      changed_columns: { "public.p1": { status: 2, total: 1 } },
      tables: { "public.p1": { ...layout, root: "public.orders" } },
    });
  const changes = [
    { table: "Orders", operation: "update", max_rows: 2, columns: ["Status"] },
    { table: "refunds", operation: "delete" },
  ];
  expect(compare(JSON.stringify({ v: 1, changes }))).toMatchObject([
    { table: "public.orders", done: 2, differences: ["also changed total"] },
    { table: "public.refunds", done: 0, differences: ["fewer changes"] },
    { table: "public.p1", operation: "insert", differences: ["not declared"] },
  ]);
  const twice = [{ table: "orders", operation: "update", keys: [{ id: 4 }] }];
  expect(compare(JSON.stringify({ v: 1, changes: twice }))?.[0]).toMatchObject({ done: 2, differences: [] });
  const malformed = [
    '{"v": 2, "changes": []}',
    '{"v": 1, "changes": [null]}',
    '{"v": 1, "changes": [{"table": 1}]}',
  ];
  for (const content of ["", "null", "[]", ...malformed]) {
    expect(compare(content), content).toBe("unreadable");
  }
});

test("two boundaries differ in their lists, columns and keys", () => {
  const before: Boundary = {
    watched_tables: ["t"],
    writable_tables: ["t"],
    sensitive_columns: [],
    tables: { t: layout },
  };
  const columns = [{ name: "Id", type: "int8" }];
  expect(boundaryChanges(before, before)).toEqual([]);
  expect(
    boundaryChanges(before, {
      ...before,
      writable_tables: [],
      tables: { t: { ...layout, columns, key: [] } },
    }),
  ).toEqual(["t is no longer writable", "t has Id as int8, and not int4", "t has the primary key ()"]);
});

test("the feed drops repeats, settles verdicts while paused, and never leaves a hole", () => {
  const pending = (n: number) => ({ type: "transaction", n, verdict: "pending" }) as ShortTransaction;
  let feed = advance(startFeed({ items: [pending(2), pending(1)], next: null }), { do: "pause" });
  const more = Array.from({ length: 300 }, (_, index) => pending(index + 2));
  feed = advance(feed, {
    do: "receive",
    events: [...more, { type: "verdict", n: 1, verdict: "unverifiable" }],
  });
  expect([feed.arrived, feed.shown.map(({ verdict }) => verdict)]).toEqual([
    299,
    ["pending", "unverifiable"],
  ]);
  feed = advance(feed, { do: "resume" });
  expect(feed.shown.map(({ n }) => n)).toEqual(Array.from({ length: 100 }, (_, index) => 301 - index));
  expect(feed.hasOlder).toBe(true);
});

test("no character that draws nothing stays hidden, and a name keeps its case", () => {
  expect(visible("a\u{e0041}\u00ad\u200d\ufe0f é\n")).toBe("a\\u{e0041}\\u{ad}\\u{200d}\\u{fe0f} é\n");
  expect([sentence("public.a is gone"), sentence("it is")]).toEqual(["public.a is gone.", "It is."]);
});
