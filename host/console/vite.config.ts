import { defineConfig } from "vite";

export default defineConfig({
  base: "/console/",
  build: {
    outDir: "../embedded/console",
    emptyOutDir: true,
    modulePreload: false,
    license: { fileName: "licences.txt" },
    // Steady names, so that a new build is a change to the same committed files.
    rolldownOptions: {
      checks: { moduleLevelDirective: false },
      output: { entryFileNames: "console.js", assetFileNames: "console[extname]" },
    },
  },
  server: { proxy: { "/v1": "http://127.0.0.1:9465" } },
});
