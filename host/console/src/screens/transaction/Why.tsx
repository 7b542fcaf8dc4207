// The verdict in words, with the findings and gaps behind it.

import { useRef } from "react";
import { Link } from "wouter";

import type { Transaction, Verdict } from "../../api/types";
import { number } from "../../logic/words";
import { Acknowledge } from "../../parts/Acknowledge";
import { FindingView, GapView } from "../../parts/Concerns";
import { Card } from "../../parts/Page";
import { place } from "../../places";

const ROWS_LINKED = 12;

const MEANINGS: Record<Verdict, string> = {
  clean: "Every change to a watched table was seen, and no plugin in force objected.",
  pending:
    "No plugin objected, but the host has yet to confirm that nothing was hidden from it. This page will update.",
  unverifiable: "This is not a pass: the witness may not have seen all of it, or could not check it.",
  violation: "A plugin found that it breaks a policy.",
};

interface Props {
  connector: string;
  transaction: Transaction;
  showChange: (seq: number) => void;
}

export function Why({ connector, transaction: { verdict, findings, gaps }, showChange }: Props) {
  const meaning = useRef<HTMLParagraphElement>(null);
  return (
    <Card title={`Why it is ${verdict === "violation" ? "a violation" : verdict}`}>
      <p ref={meaning} tabIndex={-1}>
        {MEANINGS[verdict]}
      </p>
      <ul className="items">
        {findings.map((finding) => (
          <li key={finding.n} className="with-action">
            <div>
              <FindingView finding={finding}>
                {finding.changes.length > 0 && (
                  <p className="line quiet">
                    Points at
                    {finding.changes.slice(0, ROWS_LINKED).map((seq, index) => (
                      <button
                        key={index}
                        className="link"
                        aria-label={`Show change ${seq}`}
                        onClick={() => showChange(seq)}
                      >
                        #{number(seq)}
                      </button>
                    ))}
                    {finding.changes.length > ROWS_LINKED &&
                      `and ${number(finding.changes.length - ROWS_LINKED)} more`}
                  </p>
                )}
              </FindingView>
            </div>
            {!finding.acknowledged && !finding.shadow && (
              <Acknowledge
                connector={connector}
                label="Acknowledge"
                records={[finding.n]}
                onDone={() => meaning.current?.focus()}
              />
            )}
          </li>
        ))}
        {gaps.map((gap) => (
          <li key={`gap ${gap.id}`}>
            <GapView gap={gap}>
              <p>
                <Link href={place(connector, "boundary", { show: "gap" })}>See the way out of this gap.</Link>
              </p>
            </GapView>
          </li>
        ))}
      </ul>
    </Card>
  );
}
