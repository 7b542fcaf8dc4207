import AxeBuilder from "@axe-core/playwright";
import { test as base, expect, type Page } from "@playwright/test";

import { Server, setting, tellStory } from "./shop";

/** Each screen's address, and something that it shows once all of it has loaded. */
export const SCREENS = {
  overview: ["", "to acknowledge"],
  activity: ["shop/activity", "deliver-42"],
  transaction: ["shop/transaction?id=cancel-7", "cancelled"],
  row: ["shop/row?table=orders&key=42", "delivered"],
  findings: ["shop/findings", "The way out|Transaction 0/"],
  boundary: ["shop/boundary", "gained the column carrier"],
  plugins: ["shop/plugins", "Transaction 0/"],
} as const;

interface Fixtures {
  /** Signs in, and goes to a screen. */
  open: (screen: string, token?: string) => Promise<void>;
  /** Fails the test if the page runs markup, breaks its policy, throws, or asks another origin. */
  vigilance: void;
}

export const test = base.extend<Fixtures, { host: Server }>({
  host: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
    async ({}, use) => {
      const host = await new Server(["run"]).start();
      await tellStory();
      await use(host);
      await host.stop();
    },
    { scope: "worker", timeout: 600_000 },
  ],
  open: async ({ page, host }, use) => {
    await use(async (screen, token = "PGWITNESS_API_TOKEN") => {
      await page.request.post(`${host.origin}/v1/session`, {
        headers: { authorization: `Bearer ${setting(token)}` },
      });
      await page.goto(`${host.origin}/console/${screen}`);
    });
  },
  vigilance: [
    async ({ page }, use) => {
      const troubles: string[] = [];
      page.on("dialog", (dialog) => {
        troubles.push(`a dialog: ${dialog.message()}`);
        void dialog.dismiss();
      });
      page.on("pageerror", (error) => troubles.push(error.message));
      page.on("console", (message) => {
        if (message.type() === "error" && !message.text().startsWith("Failed to load"))
          troubles.push(message.text());
      });
      page.on("request", (request) => {
        const isOwn =
          request.isNavigationRequest() || new URL(request.url()).origin === new URL(page.url()).origin;
        if (!isOwn) troubles.push(`a request to ${request.url()}`);
      });
      await use();
      expect(troubles).toEqual([]);
    },
    { auto: true },
  ],
});

export async function expectLoaded(page: Page, shown: string): Promise<void> {
  await expect(page.getByRole("main")).toContainText(new RegExp(shown));
  await expect(page.getByText(/^Loading|is loading…$/)).toHaveCount(0);
}

export async function expectAccessible(page: Page): Promise<void> {
  const { violations, passes } = await new AxeBuilder({ page }).analyze();
  expect(passes.length).toBeGreaterThan(10);
  expect(violations.map(({ id, nodes }) => `${id}: ${nodes.map(({ html }) => html).join(" ")}`)).toEqual([]);
}

export { expect };
