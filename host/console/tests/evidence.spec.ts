// What each screen shows of the story in shop.ts.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";

import { expect, expectAccessible, expectLoaded, test } from "./fixtures";
import { inFolder, pgwitness, Server, setting } from "./shop";

test("the overview counts each verdict as `summary` does, and leads to them", async ({ page, open }) => {
  await open("");
  const summary = JSON.parse(pgwitness("summary", "--json")) as Record<string, number>;
  for (const verdict of ["clean", "unverifiable", "violation"]) {
    expect(summary[verdict]).toBeGreaterThan(0);
    await expect(
      page.getByRole("link", { name: `${summary[verdict]} ${verdict}`, exact: true }),
    ).toBeVisible();
  }
  await expect(page.getByRole("region", { name: "shop" })).toContainText(
    /streaming.*complete through0\/.*Lag\d.*Retained WAL\d/,
  );
  await expect(page.getByRole("note")).toContainText("may be incomplete");
  await page.getByRole("link", { name: /^\d+ unverifiable/ }).click();
  await expect(page).toHaveURL(/activity\?verdict=unverifiable&since=24h$/);
  await expect(page.getByRole("row", { name: /tidy-up/ })).toBeVisible();
});

test("the filters are those of the command, in the address", async ({ page, open }) => {
  await open("shop/activity?table=orders&key=42&changed=status");
  await expect(page.getByRole("cell").getByRole("link")).toHaveText([/^deliver-42/, /^ship-42/]);
  await expect(page.getByRole("note")).toContainText("may be incomplete");
  await page.getByLabel("Key").fill("7");
  await page.keyboard.press("Enter");
  await expect(page).toHaveURL(/\?table=orders&key=7&changed=status$/);
  await expect(page.getByRole("cell").getByRole("link")).toHaveText([/^cancel-7/]);
  await page.goBack();
  await expect(page.getByLabel("Key")).toHaveValue("42");
  await page.getByLabel("Table").fill("ordres");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("alert")).toContainText("did you mean");
});

test("a transaction shows who, why, what was declared, and the rows that a finding points at", async ({
  page,
  open,
}) => {
  await open("shop/transaction?id=cancel-7");
  await expect(page.getByRole("region", { name: "Who and when" })).toContainText(
    /cancel-7.*support-bot.*deedglass_agent/,
  );
  await expect(page.getByRole("region", { name: "Why it is a violation" })).toContainText(
    "undeclared_column",
  );
  const declared = page.getByRole("region", { name: "Declared against done" });
  await expect(declared).toContainText(
    /only \{"id":7\}, only in status3 changes, in .*also changed discount/,
  );
  await page.getByLabel(/that findings point at/).check();
  await expect(page.locator(".change .line > :first-child")).toHaveText(["#2", "#3"]);
  await expect(page.locator("[data-seq='2'] .changed")).toHaveText("discount0.15 → 0");
  await expect(page.locator("[data-seq='2'] del")).toHaveText("0.15");

  await open("shop/transaction?id=tidy-up");
  await expect(page.getByRole("region", { name: "Why it is unverifiable" })).toContainText(
    /not a pass.*publication_changed/,
  );
});

test("NULL, empty, sensitive and cut each look unlike the others, and unlike text", async ({
  page,
  open,
}) => {
  await open("shop/transaction?id=values");
  const cell = (seq: number, column: string) =>
    page
      .locator(`[data-seq='${seq}'] .cells > div`)
      .filter({ has: page.getByText(column, { exact: true }) })
      .locator("dd > :first-child");
  const cells = [cell(1, "memo"), cell(1, "reason"), cell(1, "iban"), cell(3, "memo"), cell(1, "extra")];
  const looks = [];
  for (const [index, text] of [
    /^NULL$/,
    /^empty$/,
    /^sensitive \w{8}$/,
    /^cut: 1.0 MiB/,
    /^NULL$/,
  ].entries()) {
    await expect(cells[index]!).toHaveText(text);
    looks.push(
      await cells[index]!.evaluate((it) =>
        [getComputedStyle(it).borderStyle, getComputedStyle(it).fontStyle].join(),
      ),
    );
  }
  expect(new Set(looks).size).toBe(cells.length);
  await expect(cell(2, "extra")).toHaveText("a\\u{202e}b");
  await expect(page.getByRole("main")).not.toContainText("DE8937");
  await page.getByRole("button", { name: "show 200 more characters" }).click();
  await expect(cell(2, "reason")).toHaveText("long ".repeat(100));
});

test("a value that Postgres did not send is neither NULL nor unchanged", async ({ page }) => {
  const change = { op: "U", table: "t", new: { id: 1, body: { u: true }, state: null } };
  writeFileSync(inFolder("unsent.jsonl"), JSON.stringify({ type: "transaction", changes: [change] }));
  mkdirSync(inFolder("no-plugins"), { recursive: true });
  const server = await new Server(["serve", "unsent.jsonl", "--plugins", "no-plugins"]).start();
  try {
    await page.goto(`${server.link}recording/activity#token=${setting("PGWITNESS_READ_TOKEN")}`);
    await page.getByRole("link", { name: "No action" }).click();
    await expect(page.locator(".cells")).toContainText("statenot sent → NULL");
    await expect(page.locator(".cells")).toContainText("bodynot sent, unchanged");
    await expect(page.getByText("not sent, unchanged")).toHaveCSS("border-style", "dotted");
  } finally {
    await server.stop();
  }
});

test("all of 50,000 changes can be reached, and few are drawn at once", async ({ page, open }) => {
  await open("shop/transaction?id=import");
  await expect(page.locator("[data-seq='1']")).toContainText("order 1");
  await page.getByLabel("Go to change").fill("31234");
  await page.keyboard.press("Enter");
  await expect(page.locator("[data-seq='31234']")).toBeInViewport();
  await page.keyboard.press("End");
  await expect(page.locator("[data-seq='50000']")).toBeInViewport();
  expect(await page.locator(".change").count()).toBeLessThan(50);
  await page.locator("[data-seq='50000']").getByRole("link").click();
  await expectLoaded(page, "order 50000");
});

test("the receipt that is downloaded verifies, and the undo is the command's own", async ({ page, open }) => {
  const download = async (name: string) => {
    const [file] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("button", { name }).click(),
    ]);
    return file.path();
  };
  await open("shop/transaction?id=cancel-7", "PGWITNESS_READ_TOKEN");
  expect(pgwitness("verify", await download("receipt"), "--key", "shop.pub")).toContain("action cancel-7");
  expect(readFileSync(await download("undo SQL"), "utf8")).toBe(pgwitness("undo", "cancel-7"));

  await open("shop/transaction?id=tidy-up");
  await page.getByRole("button", { name: "undo SQL" }).click();
  await expect(page.getByRole("alert")).toContainText("Cannot undo");
});

test("a row's history has the gap, and the capped transaction, where they fall", async ({ page, open }) => {
  await open("shop/row");
  await page.getByLabel("Table").selectOption("public.orders");
  await page.getByLabel("id", { exact: true }).fill("42");
  await page.keyboard.press("Enter");
  await expect(page.locator(".timeline > li")).toHaveText([
    /deliver-42.*shipped → delivered/,
    /publication_changed.*could be hidden here/,
    /onerror/,
    /ship-42.*paid → shipped/,
    /import.*order 42/,
  ]);

  await open("shop/row?table=visits&key=59000");
  await expect(page.locator(".timeline > li")).toHaveText([/too-many.*could have changed the row unseen/]);
  await page.getByRole("link", { name: /too-many/ }).click();
  await expect(page.getByRole("note")).toContainText(/The rows of the last [\d,]+ changes were not kept/);
});

test("the boundary lists what is watched and not, and gives each gap its way out", async ({ page, open }) => {
  await open("shop/boundary");
  await expect(page.getByRole("row", { name: /public.refunds/ })).toContainText(/yes.*id.*iban/);
  await expect(page.getByRole("region", { name: "Not seen" })).toContainText("public.coupons");
  await page.getByLabel("Show").selectOption("Gaps");
  await expect(page.locator(".timeline > li")).toHaveText([
    /publication_changed.*The way out: Find out who altered/,
  ]);
});

test("a plugin shows its settings and its work, and a shadow what it would have flagged", async ({
  page,
  open,
}) => {
  await open("shop/plugins");
  await expect(page.getByRole("region", { name: "row-limit" })).toContainText(
    /shadow mode.*Time for each\d.*Failures0.*max_rows2/,
  );
  await expect(page.getByRole("region", { name: "footprint" })).toContainText(/enforced.*undeclared_column/);
  await page.getByRole("listitem").filter({ hasText: "50000 rows changed" }).getByRole("link").click();
  await expect(page.getByRole("region", { name: "Why it is clean" })).toContainText("would be a violation");
  await expectAccessible(page);
});
