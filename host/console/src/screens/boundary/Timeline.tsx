// Gaps, halts and changes of schema and policy, each with its way out.

import { useLocation } from "wouter";

import { route } from "../../api/client";
import { usePages } from "../../api/queries";
import type { BoundaryRecord, OtherRecord } from "../../api/types";
import { wayOutOfEvent, wayOutOfGap } from "../../logic/advice";
import { boundaryChanges } from "../../logic/boundaryChanges";
import { firstFew, sentence } from "../../logic/words";
import { Badge } from "../../parts/Badges";
import { GapView } from "../../parts/Concerns";
import { Card } from "../../parts/Page";
import { Empty, Loaded, Older, Warnings } from "../../parts/States";
import { Name, Text, Time } from "../../parts/Text";
import { place, useParameters } from "../../places";

const KINDS = [
  ["", "Everything"],
  ["gap", "Gaps"],
  ["halt", "Halts"],
  ["boundary", "Schema and boundary"],
  ["plugins", "Plugins"],
  ["event", "Events"],
];

export function Timeline({ connector, boundaries }: { connector: string; boundaries: BoundaryRecord[] }) {
  const [kind, [, navigate]] = [useParameters().get("show"), useLocation()];
  const list = usePages<OtherRecord>(route(connector, "records"), { type: kind, limit: 50 });
  const choose = (show: string) =>
    navigate(place(connector, "boundary", { show: show || null }), { replace: true });
  const choice = (
    <select aria-label="Show" value={kind ?? ""} onChange={(event) => choose(event.target.value)}>
      {KINDS.map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );
  return (
    <Card title="Timeline, newest first" aside={choice}>
      <Loaded what="the timeline" asked={list}>
        {({ items, warnings }) => (
          <>
            <Warnings warnings={warnings} />
            {items.length === 0 && <Empty>Nothing of this kind has been recorded.</Empty>}
            <ol className="timeline">
              {latestForms(items).map((record) => (
                <li
                  key={record.n}
                  className={record.type === "gap" || record.type === "halt" ? "doubtful" : undefined}
                >
                  <p className="quiet">
                    <Time at={record.at} /> UTC
                  </p>
                  <Entry record={record} boundaries={boundaries} />
                </li>
              ))}
            </ol>
            <Older list={list} />
          </>
        )}
      </Loaded>
    </Card>
  );
}

/** A gap is recorded when it opens, and again when it closes. */
function latestForms(newestFirst: OtherRecord[]): OtherRecord[] {
  const seen = new Set<number>();
  return newestFirst.filter(
    (record) => record.type !== "gap" || (!seen.has(record.id) && seen.add(record.id)),
  );
}

function Entry({ record, boundaries }: { record: OtherRecord; boundaries: BoundaryRecord[] }) {
  switch (record.type) {
    case "gap":
      return (
        <GapView gap={record}>
          <WayOut advice={wayOutOfGap(record)} />
        </GapView>
      );
    case "halt":
      return <Said kind="halt" code={record.code} text={record.detail} advice={record.way_out} />;
    case "event":
      return (
        <Said kind="event" code={record.code} text={record.detail} advice={wayOutOfEvent(record.code)} />
      );
    case "plugins": {
      const names = record.plugins.map(({ plugin, mode }) =>
        mode === "shadow" ? `${plugin} (shadow)` : plugin,
      );
      return <Said kind="plugins" text={`in force: ${firstFew(names, 12) || "none"}`} />;
    }
    case "boundary": {
      const before = boundaries.find(({ n }) => n < record.n);
      const changes = before ? boundaryChanges(before, record) : [];
      if (changes.length === 0) {
        return (
          <Said kind="boundary" text={`watching ${firstFew(record.watched_tables ?? ["every table"], 12)}`} />
        );
      }
      return (
        <Said
          kind="schema"
          text={firstFew(changes, 12)}
          isVerbatim
          advice={wayOutOfEvent("schema_changed")}
        />
      );
    }
  }
}

interface SaidProps {
  kind: string;
  code?: string;
  text: string;
  /** It starts with a name, whose case must stay. */
  isVerbatim?: boolean;
  advice?: string;
}

function Said({ kind, code, text, isVerbatim = code !== undefined, advice }: SaidProps) {
  return (
    <>
      <div className="line">
        <Badge look={kind === "halt" ? "violation" : "note"}>{kind}</Badge>
        {code && <Name>{code}</Name>}
      </div>
      <p>
        <Text>{isVerbatim ? text : sentence(text)}</Text>
      </p>
      <WayOut advice={advice} />
    </>
  );
}

function WayOut({ advice }: { advice?: string }) {
  if (!advice) return null;
  return (
    <p>
      <strong>The way out:</strong> <Text>{advice}</Text>
    </p>
  );
}
