// What holds for every screen: both themes, both widths, and each of its states.

import { mkdirSync, writeFileSync } from "node:fs";

import { expect, expectAccessible, expectLoaded, SCREENS, test } from "./fixtures";
import { inFolder, MARKUP, Server } from "./shop";

const screens = Object.entries(SCREENS);
const API = "**/v1/connectors/**";

for (const colorScheme of ["light", "dark"] as const) {
  for (const width of [1280, 360]) {
    test(`every screen is accessible and fits, in ${colorScheme} at ${width} pixels`, async ({
      page,
      open,
      host,
    }) => {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 800 });
      const inspect = async (name: string) => {
        await expectAccessible(page);
        expect(await page.evaluate(() => document.documentElement.scrollWidth), name).toBeLessThanOrEqual(
          width,
        );
        await page.screenshot({
          path: `test-results/screens/${name}-${colorScheme}-${width}.png`,
          fullPage: true,
        });
      };
      await page.goto(host.link);
      await expectLoaded(page, "Sign in");
      await inspect("sign-in");
      const values = ["values", ["shop/transaction?id=values", "too large to keep"]] as const;
      for (const [name, [address, shown]] of [...screens, values]) {
        await open(address);
        await expectLoaded(page, shown);
        await inspect(name);
      }
    });
  }
}

test("every screen says that it is loading, and why it could not load, and then tries again", async ({
  page,
  open,
}) => {
  for (const [name, [address, shown]] of screens) {
    let answer = () => {};
    const held = new Promise<void>((resolve) => (answer = resolve));
    await page.route(API, async (route) => {
      await held;
      await route.fulfill({ status: 500, json: { error: `the store is damaged: ${MARKUP}` } });
    });
    await open(address);
    await expect(page.getByRole("status").filter({ hasText: "Loading" }).first(), name).toBeVisible();
    answer();
    await expect(page.getByRole("alert").first(), name).toContainText(`The store is damaged: ${MARKUP}`);
    await expectAccessible(page);

    await page.unrouteAll({ behavior: "wait" });
    const retry = page.getByRole("button", { name: "Try again" });
    await expect(async () => {
      await retry.evaluateAll((buttons) => buttons.forEach((button) => (button as HTMLElement).click()));
      await expect(page.getByRole("main")).toContainText(new RegExp(shown), { timeout: 1000 });
      await expect(page.getByRole("alert")).toHaveCount(0, { timeout: 1000 });
    }).toPass();
  }
});

test("every screen says when the connection is lost, keeps what it had, and recovers", async ({
  page,
  open,
  host,
}) => {
  await open("");
  const tabs = [];
  for (const [name, [address, shown]] of screens) {
    const tab = name === "overview" ? page : await page.context().newPage();
    await tab.goto(`${host.origin}/console/${address}`);
    await expectLoaded(tab, shown);
    tabs.push({ tab, shown });
  }
  await host.stop();
  try {
    for (const { tab, shown } of tabs) {
      await expect(tab.getByRole("alert")).toContainText("The connection is lost");
      await expectLoaded(tab, shown);
    }
    await expectAccessible(page);
  } finally {
    await host.start();
  }
  for (const { tab, shown } of tabs) {
    await expect(tab.getByRole("alert")).toHaveCount(0);
    await expectLoaded(tab, shown);
  }
});

test("every screen says when it has nothing to show", async ({ page }) => {
  writeFileSync(inFolder("nothing.jsonl"), `{"type": "checkpoint", "complete_through": "0/1"}\n`);
  mkdirSync(inFolder("no-plugins"), { recursive: true });
  const server = await new Server(["serve", "nothing.jsonl", "--plugins", "no-plugins"]).start();
  try {
    for (const [address, shown] of [
      ["", "No transaction committed in this period"],
      ["recording/activity", "No transaction has been stored yet"],
      ["recording/transaction?id=1", "There is no such transaction"],
      ["recording/row", "Name a row by its primary key"],
      ["recording/findings", "No finding or gap is waiting"],
      ["recording/boundary?show=halt", "Nothing of this kind has been recorded"],
      ["recording/plugins", "No plugin is in force"],
      ["elsewhere/plugins", "This address names no screen"],
    ] as const) {
      await page.goto(`${server.origin}/console/${address}#token=${process.env.PGWITNESS_API_TOKEN}`);
      await expectLoaded(page, shown);
      await expectAccessible(page);
    }
  } finally {
    await server.stop();
  }
});

test("markup in a value, an id or a message is shown as text on every screen that has it", async ({
  page,
  open,
}) => {
  const ofAction = `shop/transaction?id=${encodeURIComponent(MARKUP)}`;
  for (const address of ["shop/activity", ofAction, SCREENS.row[0], "shop/findings"]) {
    await open(address);
    await expect(page.getByRole("main")).toContainText(MARKUP);
    await expect(page.locator("main img, main script")).toHaveCount(0);
  }
  // In a tab of its own, since the refusal is also logged.
  const tab = await page.context().newPage();
  await tab.goto(page.url());
  await expect(tab.evaluate(() => (document.body.innerHTML = "<b>"))).rejects.toThrow("TrustedHTML");
});

test("the chosen theme outranks the system's, and lasts", async ({ page, open }) => {
  await page.emulateMedia({ colorScheme: "light" });
  await open("");
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(244, 245, 247)");
  await page.getByLabel("Theme").selectOption("Dark");
  await page.reload();
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(17, 20, 24)");
});
