// What the host is watching now.

import { tables as layouts } from "pgwitness:plugin/boundary@1.1.0";

import { Table } from "./table.js";

export {
  publication,
  sensitiveColumns,
  watchedTables,
  writableTables,
} from "pgwitness:plugin/boundary@1.1.0";
export { mirroredTables } from "pgwitness:plugin/mirror@1.1.0";

/** The watched tables and their partitions. A typed fixture may list none. */
export function tables() {
  return layouts().map((layout) => new Table(layout));
}
