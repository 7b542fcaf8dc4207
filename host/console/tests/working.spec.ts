// What adds to the story: live transactions, and acknowledging. These run last.

import type { Locator, Page } from "@playwright/test";

import { expect, expectAccessible, expectLoaded, test } from "./fixtures";
import { act, editConfig, pgwitness, Server, setting, sql, verdictOf } from "./shop";

async function tabTo(page: Page, target: Locator): Promise<void> {
  await expect(target).toBeVisible();
  for (let presses = 0; presses < 80; presses++) {
    await page.keyboard.press("Tab");
    if (await target.evaluate((it) => it === document.activeElement)) return;
  }
  throw new Error("the keyboard does not reach it");
}

async function typeNote(page: Page, note: string): Promise<void> {
  await page.keyboard.type(note);
  await page.keyboard.press("Tab");
  await page.keyboard.type("ops");
  await page.keyboard.press("Enter");
}

/** A connection's first change to a table can bring a look of its own, so one is made here. */
async function lookOnlyWhenAsked(host: Server, action: string): Promise<void> {
  await host.stop();
  editConfig('"100ms"', '"1h"');
  await host.start();
  act(action, "support-bot", "UPDATE orders SET status = status WHERE id = 99");
  verdictOf(action);
}

test("a new transaction appears at the top, and its pending verdict settles in place", async ({
  page,
  open,
  host,
}) => {
  await lookOnlyWhenAsked(host, "warm-1");
  await open("shop/activity");
  await expectLoaded(page, "deliver-42");
  act("live-1", "support-bot", "UPDATE orders SET status = 'shipped' WHERE id = 100");
  const top = page.locator("tbody tr").first();
  await expect(top).toContainText(/^pendinglive-1/);
  const row = await top.elementHandle();

  const [details, onlyClean] = [await page.context().newPage(), await page.context().newPage()];
  await details.goto(`${host.origin}/console/shop/transaction?id=live-1`);
  await expectLoaded(details, "Why it is pending");
  await onlyClean.goto(`${host.origin}/console/shop/activity?verdict=clean`);
  await expectLoaded(onlyClean, "deliver-42");
  expect(verdictOf("live-1")).toBe("clean");
  await expect.poll(() => row?.textContent()).toMatch(/^cleanlive-1/);
  await expectLoaded(details, "Why it is clean");
  await expectLoaded(onlyClean, "live-1");

  await host.stop();
  await expect(page.getByText("Not live")).toBeVisible();
  editConfig('"1h"', '"100ms"');
  act("live-2", "support-bot", "UPDATE orders SET status = 'shipped' WHERE id = 101");
  await host.start();
  await expect(top).toContainText(/^cleanlive-2/);
});

test("a paused list stands still, and older pages follow with none missing", async ({ page, open }) => {
  await open("shop/activity?table=visits");
  await page.getByRole("button", { name: "Pause" }).click();
  sql("DO $$ BEGIN FOR i IN 1..130 LOOP INSERT INTO visits VALUES (i); COMMIT; END LOOP; END $$");
  await expect(page.getByText("Paused, with 130 new")).toBeVisible();
  await expect(page.locator("tbody tr")).toHaveCount(1);
  await page.getByRole("button", { name: "Resume" }).click();
  await expect(page.locator("tbody tr")).toHaveCount(100);
  await page.getByRole("button", { name: "Show older" }).click();
  await expect(page.locator("tbody tr")).toHaveCount(131);
  await expect(page.locator("tbody tr").last()).toContainText("too-many");
});

test("more pending transactions than a page holds all settle, and a row's history is asked for again", async ({
  page,
  open,
  host,
}) => {
  await lookOnlyWhenAsked(host, "warm-2");
  sql("INSERT INTO visits VALUES (200)");
  act("warm-3", "support-bot", "SELECT");
  verdictOf("warm-3");
  sql("DO $$ BEGIN FOR i IN 201..280 LOOP INSERT INTO visits VALUES (i); COMMIT; END LOOP; END $$");
  await expect
    .poll(() => pgwitness("log", "--verdict", "pending", "--json").trim().split("\n").length)
    .toBe(80);
  await open("shop/activity?verdict=clean&table=visits");
  await expect(page.locator("tbody tr")).toHaveCount(50);
  act("settles", "support-bot", "UPDATE orders SET status = 'shipped' WHERE id = 102");
  expect(verdictOf("settles")).toBe("clean");
  await expect(page.locator("tbody tr")).toHaveCount(100);
  await page.getByRole("button", { name: "Show older" }).click();
  const links = await page.locator("tbody a").evaluateAll((all) => all.map((it) => it.getAttribute("href")));
  const stored = pgwitness(
    "log",
    "--table",
    "visits",
    "--newest-first",
    "--limit",
    "100",
    "--short",
    "--json",
  );
  const numbers = stored
    .trim()
    .split("\n")
    .map((line) => String((JSON.parse(line) as { n: number }).n));
  expect(links.slice(0, 100).map((link) => link?.match(/\d+$/)?.[0])).toEqual(numbers);
  await host.stop();
  editConfig('"1h"', '"100ms"');
  await host.start();

  await open("shop/row?table=public.orders&key=id%3D102");
  await expectLoaded(page, "settles");
  act("again", "support-bot", "UPDATE orders SET status = 'paid' WHERE id = 102");
  verdictOf("again");
  await page.getByLabel("id", { exact: true }).press("Enter");
  await expectLoaded(page, "again by");
  await expect(page.getByLabel("id", { exact: true })).toBeFocused();
});

test("a finding is found, opened and acknowledged by keyboard alone", async ({ page, open }) => {
  await open("");
  await tabTo(page, page.getByRole("link", { name: "Findings" }));
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { name: "Open findings" })).toBeFocused();
  const group = page.getByRole("group").filter({ hasText: "undeclared_key" });
  await tabTo(page, group.locator("summary"));
  if ((await group.getAttribute("open")) === null) await page.keyboard.press("Enter");
  await tabTo(page, group.getByRole("button", { name: "Acknowledge" }));
  await page.keyboard.press("Enter");
  await page.keyboard.press("Escape");
  await page.keyboard.press("Enter");
  await expectAccessible(page);
  await typeNote(page, "the loyalty trigger");
  await expect(page.getByRole("status")).toBeFocused();
  await expect(page.getByRole("status")).toContainText("Acknowledged 1 record");
  await expect(group).toHaveCount(0);
  expect(pgwitness("findings", "--code", "undeclared_key")).toMatch(
    /handled by ops at .*: the loyalty trigger/,
  );

  await open("shop/transaction?id=cancel-7");
  await expect(page.getByRole("region", { name: "Why it is a violation" })).toContainText(
    "Acknowledged by ops",
  );
});

test("acknowledging a whole group leaves what arrived after it was shown", async ({ page, open }) => {
  const unattributed = (count: number) =>
    sql(
      `DO $$ BEGIN FOR i IN 1..${count} LOOP UPDATE orders SET discount = random() WHERE id = 200; COMMIT; END LOOP; END $$`,
    );
  const stillOpen = () =>
    pgwitness("findings", "--open", "--plugin", "attribution", "--json").split("\n").length - 1;
  const before = stillOpen();
  unattributed(15);
  await expect.poll(stillOpen).toBe(before + 15);
  await open("shop/findings");
  const group = page.getByRole("group").filter({ hasText: "attribution" });
  await expect(group).toHaveAttribute("open");
  await group.getByRole("button", { name: "Acknowledge these and all older" }).click();
  unattributed(1);
  await expect.poll(stillOpen).toBe(before + 16);
  await typeNote(page, "a backfill");
  await expect(page.getByRole("status")).toContainText(`Acknowledged ${before + 15} records`);
  expect(stillOpen()).toBe(1);
  await group.getByRole("button", { name: "Show newer" }).click();
  await expect(group.getByRole("listitem")).toHaveCount(1);
});

test("a forged marker needs attention, and a stale link says that it is one", async ({
  page,
  open,
  host,
}) => {
  await page.goto(`${host.origin}/console/#token=a-token-that-was-once-good`);
  await expect(page.getByRole("alert")).toContainText("The link did not sign in");
  sql("SELECT pg_logical_emit_message(false, 'deedglass', 'forged')");
  await open("");
  await expectLoaded(page, "1 forged_marker_nontx event");
});

test("a halt is on the overview and the timeline with its way out, from `serve` with no host", async ({
  page,
  host,
}) => {
  await host.stop();
  sql("SELECT pg_drop_replication_slot('pgwitness_shop')");
  expect(() => pgwitness("run", "--until-lsn", "now")).toThrow("halted");
  const server = await new Server(["serve"]).start();
  try {
    await page.goto(`${server.link}#token=${setting("PGWITNESS_READ_TOKEN")}`);
    await page.getByRole("link", { name: /^Halted: / }).click();
    await expect(page.locator(".timeline > li").first()).toContainText(/halt.*The way out:.*rebaseline/);
    await expectAccessible(page);
  } finally {
    await server.stop();
  }
});
