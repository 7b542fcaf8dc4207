import { useMutation } from "@tanstack/react-query";
import { useRef, useState } from "react";
import { flushSync } from "react-dom";

import { query, request, route, type Parameters } from "../api/client";
import { queries } from "../api/queries";
import { csrfHeaders, useSession } from "../api/session";
import { Failure } from "./States";

const NAME_KEY = "pgwitness.name";

interface Props {
  connector: string;
  label: string;
  /** By their numbers, or else all that are open and fit the filters. */
  records?: number[];
  filters?: Parameters;
  onDone?: (count: number) => void;
}

/** Nothing at all, for a session that may not write. */
export function Acknowledge({ connector, label, records, filters = {}, onDone }: Props) {
  const session = useSession();
  const [isOpen, setOpen] = useState(false);
  const [by, setBy] = useState("");
  const [note, setNote] = useState("");
  const opener = useRef<HTMLButtonElement>(null);
  const sending = useMutation({
    mutationFn: () =>
      request<{ acknowledged: number[] }>(route(connector, "acknowledgements") + query(filters), {
        method: "POST",
        headers: { ...csrfHeaders(session), "content-type": "application/json" },
        body: JSON.stringify({ by, note, records }),
      }),
    onSuccess: async ({ acknowledged }) => {
      localStorage.setItem(NAME_KEY, by);
      await queries.invalidateQueries({
        predicate: ({ queryKey }) => !String(queryKey[0]).includes("/changes"),
      });
      setOpen(false);
      onDone?.(acknowledged.length);
    },
  });
  if (!session.may_write) return null;
  if (!isOpen) {
    const open = () => {
      setBy(localStorage.getItem(NAME_KEY) ?? "");
      setOpen(true);
    };
    return (
      <button ref={opener} onClick={open}>
        {label}
      </button>
    );
  }
  const close = () => {
    flushSync(() => setOpen(false));
    opener.current?.focus();
  };
  return (
    <form
      className="fields acknowledge"
      aria-label={label}
      onKeyDown={(event) => event.key === "Escape" && close()}
      onSubmit={(event) => {
        event.preventDefault();
        if (!sending.isPending) sending.mutate();
      }}
    >
      <label className="wide">
        Note, for the record
        <input autoFocus required value={note} onChange={(event) => setNote(event.target.value)} />
      </label>
      <label>
        Your name
        <input required autoComplete="name" value={by} onChange={(event) => setBy(event.target.value)} />
      </label>
      <button className="primary">{sending.isPending ? "Recording…" : label}</button>
      <button type="button" onClick={close}>
        Cancel
      </button>
      {sending.error && <Failure lead="It may not be recorded." error={sending.error} />}
    </form>
  );
}
