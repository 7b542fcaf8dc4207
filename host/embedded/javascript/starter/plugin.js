// The starter plugin. Run `pgwitness plugin build`, then `pgwitness plugin test`.

import { plugin, types } from "./sdk/index.js";

export const hooks = plugin({
  name: "starter",
  version: "0.1.0",
  summary: "Reports refunds above a limit.",
  settingsToml: "# The largest refund allowed.\nlimit = 500\n",

  // The [settings] table of starter.toml.
  settings: { limit: types.decimal },

  onTransaction(tx, report, { limit }) {
    for (const refund of tx.inserts("public.refunds")) {
      const amount = refund.get("amount", types.decimal);
      if (amount.gt(limit)) {
        report.violation("refund_too_large", `refund of ${amount}`, { at: refund });
      }
    }
  },
});
