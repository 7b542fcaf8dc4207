// Write a pgwitness plugin in JavaScript: `export const hooks = plugin({ … })`.

export * as boundary from "./boundary.js";
export { Change } from "./change.js";
export { Decimal } from "./decimal.js";
export { PluginError, RowUnknown, Unreadable } from "./errors.js";
export * as log from "./log.js";
export { ColumnName, MirroredTable, TableName } from "./names.js";
export { plugin } from "./plugin.js";
export { Report } from "./report.js";
export { Row } from "./row.js";
export * as state from "./state.js";
export { Table } from "./table.js";
export { Transaction } from "./transaction.js";
export * as types from "./types.js";
export { Value } from "./value.js";
