// Signing in, and what each token is shown.

import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

import { expect, expectLoaded, SCREENS, test } from "./fixtures";
import { inFolder, pgwitness, Server, setting } from "./shop";

test("a token is exchanged for a cookie that no script reads, and signing out ends it", async ({
  page,
  host,
}) => {
  await page.goto(`${host.origin}/console/shop/activity?verdict=violation`);
  for (const [token, cause] of [
    ["wrong", "not one of this server's tokens"],
    [setting("PGWITNESS_VERDICT_TOKEN"), "only for verdicts"],
  ] as const) {
    await page.getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");
    await expect(page.getByRole("alert")).toContainText(cause);
  }
  await page.getByLabel("Token").fill(setting("PGWITNESS_API_TOKEN"));
  await page.keyboard.press("Enter");
  await expectLoaded(page, "cancel-7");

  const cookies = await page.context().cookies();
  expect(cookies).toMatchObject([{ httpOnly: true, sameSite: "Strict" }]);
  const kept = await page.evaluate(() =>
    JSON.stringify([document.cookie, localStorage, sessionStorage, location.href]),
  );
  expect(kept + cookies[0]?.value).not.toContain(setting("PGWITNESS_API_TOKEN"));

  await page.getByRole("button", { name: "Sign out" }).click();
  await expectLoaded(page, "Sign in");
  await page.context().addCookies(cookies);
  await page.reload();
  await expectLoaded(page, "Sign in");
});

test("a session that ends takes the evidence off the screen", async ({ page, open }) => {
  await open("shop/activity");
  await expectLoaded(page, "deliver-42");
  await page.context().clearCookies();
  await expectLoaded(page, "Sign in");
  await expect(page.getByText("deliver-42")).toHaveCount(0);
});

test("a page on another port cannot use the cookie, though the browser sends it", async ({
  page,
  open,
  host,
}) => {
  await open("");
  const other = createServer((_, response) => response.end("<!doctype html>")).listen(0, "127.0.0.1");
  await once(other, "listening");
  const tab = await page.context().newPage();
  await tab.goto(`http://127.0.0.1:${(other.address() as AddressInfo).port}/`);
  const [before, route] = [
    pgwitness("findings", "--open"),
    `${host.origin}/v1/connectors/shop/acknowledgements`,
  ];
  const answer = tab.waitForResponse(route);
  await tab.evaluate(async (route) => {
    const body = JSON.stringify({ by: "nobody", note: "forged", all: true });
    await fetch(route, { method: "POST", mode: "no-cors", credentials: "include", body }).catch(
      () => undefined,
    );
  }, route);
  expect((await answer).status()).toBe(403);
  expect(pgwitness("findings", "--open")).toBe(before);
  other.close();
});

test("a read token sees no control that it cannot use", async ({ page, open }) => {
  for (const [address, shown] of [SCREENS.findings, SCREENS.transaction]) {
    for (const [token, hasControl] of [
      ["PGWITNESS_API_TOKEN", true],
      ["PGWITNESS_READ_TOKEN", false],
    ] as const) {
      await open(address, token);
      await expectLoaded(page, shown);
      expect((await page.getByRole("button", { name: "Acknowledge" }).count()) > 0).toBe(hasControl);
    }
  }
  await expect(page.getByText("read only")).toBeVisible();
});

test("the link that `serve FILE` prints signs in, and shows what other plugins would have found", async ({
  page,
  host,
}) => {
  expect(host.origin).not.toBe("");
  writeFileSync(inFolder("export.jsonl"), pgwitness("log", "--json"));
  pgwitness("plugin", "add", "append-only", "--force", "--plugins", "candidates");
  writeFileSync(inFolder("candidates/append-only.toml"), "[settings]\ntables = ['orders']");
  const noTokens = { PGWITNESS_API_TOKEN: "", PGWITNESS_READ_TOKEN: "", PGWITNESS_VERDICT_TOKEN: "" };
  const server = await new Server(["serve", "export.jsonl", "--plugins", "candidates"], noTokens).start();
  try {
    await page.goto(server.link);
    await expectLoaded(page, "from a file");
    expect(page.url()).toBe(`${server.origin}/console/`);
    await page.getByRole("link", { name: "Activity" }).click();
    await expect(page.getByRole("row", { name: /tidy-up/ })).toContainText("unverifiable");
    await page.getByRole("link", { name: "ship-42" }).click();
    await expect(page.getByRole("region", { name: "Why it is a violation" })).toContainText("append-only");
    await expect(page.getByRole("button", { name: "Acknowledge" })).toHaveCount(0);
  } finally {
    await server.stop();
  }
});
