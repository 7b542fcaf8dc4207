// What nobody has acknowledged, grouped by plugin and code.

import { useRef, useState } from "react";
import { Link } from "wouter";

import { route } from "../api/client";
import { useCodes, usePages } from "../api/queries";
import type { Code, Finding, GapRecord } from "../api/types";
import { counted, number } from "../logic/words";
import { Acknowledge } from "../parts/Acknowledge";
import { ClassBadge } from "../parts/Badges";
import { GapDetail, Message } from "../parts/Concerns";
import { Page } from "../parts/Page";
import { Empty, Loaded, Older } from "../parts/States";
import { Name, Text, Time } from "../parts/Text";
import { place, transactionPlace } from "../places";

export function Findings({ connector }: { connector: string }) {
  const [done, setDone] = useState("");
  const outcome = useRef<HTMLParagraphElement>(null);
  // What had the focus is gone from the list.
  const onDone = (count: number) => {
    setDone(`Acknowledged ${counted(count, "record")}. No verdict changes.`);
    outcome.current?.focus();
  };
  return (
    <Page title="Open findings">
      <p ref={outcome} className="outcome" role="status" tabIndex={-1}>
        {done}
      </p>
      <Loaded what="the findings" asked={useCodes(connector)}>
        {({ items }) => {
          const groups = items.filter((code) => code.open > 0 && !code.shadow);
          if (groups.length === 0) return <Empty>No finding or gap is waiting to be acknowledged.</Empty>;
          return groups.map((code, index) => (
            <Group
              key={JSON.stringify([code.plugin, code.code, code.class])}
              {...{ connector, code, onDone }}
              startsOpen={index === 0}
            />
          ));
        }}
      </Loaded>
    </Page>
  );
}

interface Props {
  connector: string;
  code: Code;
  onDone: (count: number) => void;
}

function Group({ startsOpen, ...props }: Props & { startsOpen: boolean }) {
  const [isOpen, setOpen] = useState(startsOpen);
  const { code } = props;
  return (
    <details className="card group" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <span className="line">
          <ClassBadge of={code.class} />
          <strong>
            <Text>{code.plugin ?? "the host"}</Text>
          </strong>
          <Name>{code.code}</Name>
          <span className="quiet">{code.severity}</span>
          <strong className="end">{number(code.open)} open</strong>
        </span>
      </summary>
      {isOpen && <Members {...props} />}
    </details>
  );
}

function Members({ connector, code, onDone }: Props) {
  const filters = { plugin: code.plugin, code: code.code, class: code.class };
  // Fixed while it is open, so that what arrives does not take a half-written note away.
  const [before, setBefore] = useState((code.last_open ?? 0) + 1);
  const [limit] = useState(Math.min(10, code.count));
  const list = usePages<Finding | GapRecord>(
    route(connector, "findings"),
    { ...filters, open: true, limit },
    before,
  );
  const hasNewer = (code.last_open ?? 0) >= before;
  return (
    <Loaded what="them" asked={list}>
      {({ items }) => {
        const members = items.filter((it) =>
          it.type === "gap" ? code.plugin === null : code.plugin !== null && !it.shadow,
        );
        const [newest] = members;
        // A plugin may share its code with a gap, so gaps go by their numbers.
        const isWhole = !list.hasNextPage || code.plugin === null;
        return (
          <>
            <div className="line controls">
              {newest && members.length > 1 && (
                <Acknowledge
                  {...{ connector, onDone }}
                  label={isWhole ? `Acknowledge these ${members.length}` : "Acknowledge these and all older"}
                  records={isWhole ? members.map(({ n }) => n) : undefined}
                  filters={isWhole ? undefined : { ...filters, until: justAfter(newest.at) }}
                />
              )}
              {hasNewer && <button onClick={() => setBefore((code.last_open ?? 0) + 1)}>Show newer</button>}
            </div>
            <ul className="items">
              {members.map((it) => (
                <li key={it.n}>
                  {it.type === "gap" ? <GapDetail gap={it} /> : <Message finding={it} />}
                  <div className="line">
                    <span className="quiet">
                      <Time at={it.at} /> UTC
                    </span>
                    <Whence connector={connector} of={it} />
                    <Acknowledge {...{ connector, onDone }} label="Acknowledge" records={[it.n]} />
                  </div>
                </li>
              ))}
            </ul>
            <Older list={list} />
          </>
        );
      }}
    </Loaded>
  );
}

function Whence({ connector, of }: { connector: string; of: Finding | GapRecord }) {
  if (of.type === "gap") return <Link href={place(connector, "boundary", { show: "gap" })}>The way out</Link>;
  return of.commit_lsn && <Link href={transactionPlace(connector, of.n)}>Transaction {of.commit_lsn}</Link>;
}

function justAfter(at: string): string {
  return new Date(Date.parse(at) + 1).toISOString();
}
