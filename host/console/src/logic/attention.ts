// What a person should look at, the most pressing first.

import type { Code, FindingClass, OtherRecord, Page, Session, Status } from "../api/types";
import { counted, firstFew, sentence, time } from "./words";

export interface Concern {
  class: FindingClass;
  text: string;
  screen?: "findings" | "boundary" | "plugins";
}

const WEIGHTY_EVENTS = new Set([
  "missing",
  "policy_weakened",
  "forged_marker_nontx",
  "ddl_log_unusable",
  "log_restarted",
]);

/** Nobody can acknowledge an event, so these are told of for as long as they are in the period. */
export function eventConcerns({ items, next }: Page<OtherRecord>): Concern[] {
  const weighty = items.filter((it) => it.type === "event").filter(({ code }) => WEIGHTY_EVENTS.has(code));
  const texts = [...new Set(weighty.map(({ code }) => code))].map((code) => {
    const alike = weighty.filter((it) => it.code === code);
    return `${counted(alike.length, `${code} event`)}, last: ${alike[0]?.detail}`;
  });
  if (next !== null) texts.push(`only the latest ${counted(items.length, "event")} were looked through`);
  return texts.map((text) => ({ class: "gap", text: sentence(text), screen: "boundary" }));
}

export function concerns(status: Status, codes: Code[], source: Session["source"]): Concern[] {
  const found: Concern[] = [];
  const add = (kind: FindingClass, text: string, screen?: Concern["screen"]) => {
    found.push({ class: kind, text: sentence(text), screen });
  };
  if (status.halt) {
    add("violation", `halted: ${status.halt.detail}`, "boundary");
  } else if (source !== "file" && status.state !== "streaming") {
    add("gap", `the connector is ${status.state}, so new transactions are not being checked`);
  }
  const open = (kind: FindingClass, isGap: boolean) =>
    codes
      .filter((it) => it.class === kind && (it.plugin === null) === isGap)
      .reduce((sum, it) => sum + it.open, 0);
  const [violations, unchecked, gaps] = [open("violation", false), open("gap", false), open("gap", true)];
  const todo = source === "file" ? "to look at" : "to acknowledge";
  if (violations > 0) add("violation", `${counted(violations, "violation")} ${todo}`, "findings");
  for (const gap of status.open_gaps) add("gap", `a gap is still open: ${gap.detail}`, "boundary");
  if (gaps > 0) add("gap", `${counted(gaps, "gap")} ${todo}`, "findings");
  if (unchecked > 0) add("gap", `${counted(unchecked, "check")} could not be made`, "findings");
  for (const { plugin, suspended } of status.plugins) {
    if (suspended) add("gap", `the plugin ${plugin} is suspended`, "plugins");
  }
  for (const plugin of Object.keys(status.plugin_problems))
    add("gap", `the plugin ${plugin} did not load`, "plugins");
  if (status.head_n > 0 && status.plugins.every(({ mode }) => mode === "shadow")) {
    add("gap", "no plugin is enforced, so no policy is checked", "plugins");
  }
  for (const sink of status.sinks) {
    if (sink.failures > 0) add("gap", `the sink ${sink.name} is failing: ${sink.last_error ?? ""}`);
    if (sink.set_aside > 0) add("gap", `the sink ${sink.name} refused ${counted(sink.set_aside, "alert")}`);
  }
  if (status.signed_head?.is_stopped) add("gap", "records are no longer signed");
  if (status.unwatched_tables.length > 0) {
    add("note", `new tables are not watched: ${firstFew(status.unwatched_tables)}`, "boundary");
  }
  for (const { by, until, note } of status.silences)
    add("note", `alerts are silenced until ${time(until)} UTC, by ${by}: ${note}`);
  for (const note of status.notes) add("note", note);
  return found;
}
