// Text from a database, a plugin or a user.

import { useState } from "react";

import type { ShortTransaction, Value } from "../api/types";
import { bytes, counted, time, visible } from "../logic/words";

const SHOWN_AT_FIRST = 300;

export function Text({ children }: { children: string }) {
  return <bdi>{visible(children)}</bdi>;
}

export function Name({ children }: { children: string }) {
  return <code>{visible(children)}</code>;
}

export function Time({ at }: { at: string }) {
  return (
    <time dateTime={at} title={at}>
      {time(at)}
    </time>
  );
}

export function LongText({ children: text }: { children: string }) {
  const [isWhole, showWhole] = useState(false);
  const rest = text.length - SHOWN_AT_FIRST;
  return (
    <>
      <bdi className="literal">{visible(isWhole ? text : text.slice(0, SHOWN_AT_FIRST))}</bdi>
      {rest > 0 && (
        <button className="link" aria-expanded={isWhole} onClick={() => showWhole(!isWhole)}>
          {isWhole ? "show less" : `show ${counted(rest, "more character")}`}
        </button>
      )}
    </>
  );
}

function Special({ kind, children }: { kind: string; children: string }) {
  return (
    <span className="special" data-kind={kind} role="img" aria-label={`Not text: ${children}`}>
      {children}
    </span>
  );
}

/** Whatever is not plain text is drawn as no text can be. */
export function Cell({ value }: { value: Value | undefined }) {
  if (value === undefined) return <Special kind="unsent">not sent</Special>;
  if ("n" in value) return <Special kind="null">NULL</Special>;
  if ("u" in value) return <Special kind="unsent">not sent, unchanged</Special>;
  if ("c" in value) return <Special kind="cut">{`cut: ${bytes(value.c.bytes)}, too large to keep`}</Special>;
  if ("d" in value)
    return <Special kind="sensitive">{`sensitive ${value.d.split(":").at(-1)?.slice(0, 8)}`}</Special>;
  if ("x" in value) {
    return (
      <>
        <Special kind="bytes">bytes</Special> <LongText>{value.x}</LongText>
      </>
    );
  }
  return value.t === "" ? <Special kind="empty">empty</Special> : <LongText>{value.t}</LongText>;
}

/** Only a bound transaction is surely its action's. */
export function Author({ of }: { of: ShortTransaction }) {
  const { action } = of;
  if (!action) return <span className="unbound">{of.class === "unattributed" ? "No action" : of.class}</span>;
  return (
    <>
      <Text>{action.action_id ?? ""}</Text>
      <span className="quiet">
        {" by "}
        <Text>{action.agent_id ?? action.db_role ?? "nobody"}</Text>
        {of.class !== "bound" && ` (${of.class})`}
      </span>
    </>
  );
}
