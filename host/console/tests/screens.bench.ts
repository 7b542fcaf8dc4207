// Times each screen, and the scrolling of a large transaction. `./dev bench actions` runs it on its store.

import { expect, test } from "@playwright/test";

import { Server, setting } from "./shop";

const RUNS = 5;

const SCREENS = {
  overview: ["", "to acknowledge"],
  activity: ["shop/activity", "Time (UTC)"],
  transaction: ["shop/transaction?id=action-9999999", "History"],
  "transaction of 50,000": ["shop/transaction?id=large", "History"],
  row: ["shop/row?table=orders&key=5000000", "action-5000000"],
  findings: ["shop/findings", "Transaction "],
  boundary: ["shop/boundary", "Watching"],
  plugins: ["shop/plugins", "Found"],
};

function percentile(samples: number[], percent: number): number {
  return Math.round(
    samples.toSorted((one, other) => one - other)[Math.floor((samples.length * percent) / 100)] ?? NaN,
  );
}

test("each screen", async ({ page }) => {
  const host = await new Server(["run"]).start();
  try {
    await page.goto(`${host.link}#token=${setting("PGWITNESS_API_TOKEN")}`);
    await expect(page.getByRole("heading", { name: "Overview" })).toBeVisible();
    for (const [name, [address, shown]] of Object.entries(SCREENS)) {
      const times = [];
      for (let run = 0; run < RUNS; run++) {
        await page.goto("about:blank");
        await page.goto(host.link + address, { waitUntil: "commit" });
        const isWhole = (shown = "") => {
          const text = document.querySelector("main")?.textContent ?? "";
          return text.includes(shown) && !/loading/i.test(text) && performance.now();
        };
        times.push(Number(await (await page.waitForFunction(isWhole, shown)).jsonValue()));
      }
      console.log(`console, ${name}: ${percentile(times, 50)} ms`);
    }

    await page.goto(`${host.link}shop/transaction?id=large`);
    await page.locator("[data-seq='1']").scrollIntoViewIfNeeded();
    const frames = await page.locator(".viewport").evaluate(async (viewport) => {
      const times = [];
      viewport.scrollTop = viewport.scrollHeight / 2;
      for (let last = performance.now(); times.length < 600; last = performance.now()) {
        viewport.scrollTop += 100;
        await new Promise(requestAnimationFrame);
        times.push(performance.now() - last);
      }
      return times;
    });
    await expect(page.locator("[data-seq]").first()).toHaveAttribute("data-seq", /^2\d{4}$/);
    console.log(
      `console, frames while scrolling: median ${percentile(frames, 50)} ms, p99 ${percentile(frames, 99)} ms`,
    );
  } finally {
    await host.stop();
  }
});
