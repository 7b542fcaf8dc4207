// What to do about a gap or an event. A halt's record has its own way out.

import type { Gap } from "../api/types";
import { own } from "./names";

const MIGRATION = "If this was a migration, witness.ddl_log narrows or explains such gaps.";

const FOR_GAPS: Record<string, string> = {
  publication_changed: "Find out who altered the publication, and compare these tables with a backup.",
  publication_gap:
    "Find out who dropped or renamed the publication, and compare the watched tables with a backup.",
  table_rewritten: `Check that the rewrite was meant to change the stored values. ${MIGRATION}`,
  table_replaced: `Check that the table is the one that it was. ${MIGRATION}`,
  partitions_changed: `Check the rows that came or went with the partition. ${MIGRATION}`,
  ledger_function_changed: "Find out who altered begin_action; actions in the gap may be forged.",
  ddl_log_changed: "Find out who altered the DDL log's triggers, or why one failed.",
  slot_advanced:
    "Make sure that nothing else reads the slot. The events called missing name the actions that were lost.",
  slot_adopted: "Nothing is wrong, if this store is new: the slot held changes from before any look.",
  commits_lost:
    "The server lost commits that were witnessed. Have their actions done again, if they are still wanted.",
  history_diverged: "Check the writes around the failover or restore against the application's own records.",
  second_primary: "Shut the old primary down, then check what was written to each against the other.",
  transaction_unreadable:
    "Postgres could not send one transaction. Look at what it wrote in the database itself.",
  rebaseline:
    "Someone gave up the stream's position. The events called missing name the actions that were lost.",
};

const FOR_EVENTS: Record<string, string> = {
  missing: "An action left a ledger row and no evidence. Look at what it wrote in the database itself.",
  policy_weakened: "If this was not meant, put the config or the plugin back.",
  schema_changed: "Nothing, if it was meant. Check that the plugins' settings still name the right columns.",
  ddl_log_unusable: "Run pgwitness init --apply.",
  forged_marker_nontx: "Find the role that emitted it, in the server's log.",
  log_restarted:
    "If nobody restored the store or changed its key, run pgwitness verify against a saved head.",
};

export function wayOutOfGap(gap: Gap): string {
  const advice = own(FOR_GAPS, gap.code) ?? "Check these tables for changes that the evidence lacks.";
  if (gap.to_lsn !== null) return advice;
  return `It closes once the boundary is whole again: pgwitness check lists each fix. ${advice}`;
}

export function wayOutOfEvent(code: string): string | undefined {
  return own(FOR_EVENTS, code);
}
