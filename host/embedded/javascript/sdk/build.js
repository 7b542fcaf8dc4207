// Run by `pgwitness plugin build` in the plugin's folder, with the component's path.
/* global process */

import { readFile, writeFile } from "node:fs/promises";

import { componentize } from "@bytecodealliance/componentize-js";

const CALLED_THE_HOST = /unknown imported function: 'pgwitness:/;
const TOO_EARLY =
  "the plugin's top level calls the host, which is not there during the build; " +
  "resolve names, log and use state in `configure` or later";

try {
  const { component } = await componentize({
    // Relative, as the engine splits its arguments at spaces.
    sourcePath: "plugin.js",
    sourceName: "plugin.js",
    witWorld: await readFile("sdk/wit/plugin.wit", "utf8"),
    worldName: "plugin",
    // The host offers no wasi:http.
    disableFeatures: ["http", "fetch-event"],
  });
  await writeFile(process.argv[2], component);
} catch (error) {
  // Its stack is of the tool, and not of the plugin.
  console.error(CALLED_THE_HOST.test(error.message) ? TOO_EARLY : error.message);
  process.exitCode = 1;
}
