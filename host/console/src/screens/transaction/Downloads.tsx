// The receipt and the undo SQL. Neither changes anything, so a read token gets both.

import { useMutation } from "@tanstack/react-query";
import { useState } from "react";

import { query, request, requestText, route } from "../../api/client";
import { useStatus } from "../../api/queries";
import { useSession } from "../../api/session";
import type { Transaction } from "../../api/types";
import { firstFew } from "../../logic/words";
import { Card } from "../../parts/Page";
import { Failure, Warnings } from "../../parts/States";

const UNDO_OPTIONS = [
  ["skip_changed", "Leave out rows that have changed since (--skip-changed)"],
  ["allow_changed_back", "Judge rows by their values alone (--allow-changed-back)"],
  ["reinsert_keyless", "Put rows back into tables with no primary key (--reinsert-keyless)"],
  ["ignore_unwatched", "Go on if a table that is not watched may have been written (--ignore-unwatched)"],
  ["dry_run", "Check everything, and then roll back (--dry-run)"],
] as const;

interface Undo {
  sql: string;
  left_out: string[];
  warnings: string[];
}

function save(name: string, text: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export function Downloads({
  connector,
  transaction: { n, verdict },
}: {
  connector: string;
  transaction: Transaction;
}) {
  const path = (file: string) => route(connector, "transactions", `record:${n}`, file);
  const [options, setOptions] = useState<Record<string, boolean>>({});
  const [head, { source }] = [useStatus(connector).data?.signed_head, useSession()];
  const receipt = useMutation({
    mutationFn: () => requestText(path("receipt")),
    onSuccess: (json) => save(`receipt-${n}.json`, `${json}\n`),
  });
  const undo = useMutation({
    mutationFn: () => request<Undo>(path("undo") + query(options)),
    onSuccess: ({ sql }) => save(`undo-${n}.sql`, sql),
  });
  let noReceipt;
  if (verdict === "pending") noReceipt = "There is a receipt once the verdict has settled.";
  if (head === null || head?.is_stopped)
    noReceipt = "There is no receipt, since store.signing_key is not set.";
  if (source === "file") noReceipt = "A file gives no receipt.";
  return (
    <Card title="Take it further">
      <div className="columns even">
        <div>
          <h3>Receipt</h3>
          <p className="quiet">
            {noReceipt ?? "Proves this transaction to an auditor, and shows nothing of any other."}
          </p>
          {!noReceipt && (
            <button onClick={() => receipt.mutate()}>
              {receipt.isPending ? "Signing…" : "Download the receipt"}
            </button>
          )}
          {receipt.error && <Failure lead="No receipt." error={receipt.error} />}
        </div>
        <div>
          <h3>Undo</h3>
          <p className="quiet">SQL for psql that puts these rows back. Nothing is run from here.</p>
          <button onClick={() => undo.mutate()}>
            {undo.isPending ? "Writing…" : "Download the undo SQL"}
          </button>
          <details>
            <summary>Options</summary>
            {UNDO_OPTIONS.map(([name, label]) => (
              <label key={name} className="check">
                <input
                  type="checkbox"
                  onChange={(event) => setOptions({ ...options, [name]: event.target.checked })}
                />
                {label}
              </label>
            ))}
          </details>
          {undo.error && <Failure lead="No script." error={undo.error} />}
          {undo.data && <Warnings warnings={[...leftOut(undo.data.left_out), ...undo.data.warnings]} />}
        </div>
      </div>
    </Card>
  );
}

function leftOut(rows: string[]): string[] {
  return rows.length > 0 ? [`it leaves out ${firstFew(rows)}`] : [];
}
