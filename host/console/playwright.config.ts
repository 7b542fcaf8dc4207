import { defineConfig } from "@playwright/test";

// `./dev test console::` runs these, with a database and a folder set up: see tests/shop.ts.
export default defineConfig({
  testDir: "tests",
  // They share one host, which some of them stop.
  workers: 1,
  forbidOnly: true,
  reporter: "list",
  timeout: 240_000,
  expect: { timeout: 60_000 },
  use: {
    launchOptions: {
      executablePath: process.env.PGWITNESS_CHROMIUM,
      args: ["--disable-background-networking", "--disable-component-update", "--disable-sync"],
    },
  },
  projects: [
    { name: "tests", testMatch: "*.spec.ts" },
    { name: "bench", testMatch: "*.bench.ts" },
  ],
});
