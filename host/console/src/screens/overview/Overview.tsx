import { Link, useLocation } from "wouter";

import { query, route } from "../../api/client";
import { SELDOM, useApi, useCodes, useStatus } from "../../api/queries";
import { useSession } from "../../api/session";
import type { Code, OtherRecord, Page as ApiPage, Status, Trend } from "../../api/types";
import { concerns, eventConcerns } from "../../logic/attention";
import { bytes, number } from "../../logic/words";
import { Badge, CLASS_LOOKS, Icon } from "../../parts/Badges";
import { Card, Facts, Page } from "../../parts/Page";
import { Empty, Loaded } from "../../parts/States";
import { Text, Time } from "../../parts/Text";
import { place, useParameters } from "../../places";
import { Chart } from "./Chart";

const RANGES = [
  ["1h", "Last hour"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
  ["all", "All time"],
];

type Events = ApiPage<OtherRecord>;

export function Overview() {
  const { connectors, source } = useSession();
  const [, navigate] = useLocation();
  const range = useParameters().get("range") ?? (source === "file" ? "all" : "24h");
  const choice = (
    <select
      aria-label="Period"
      value={range}
      onChange={(event) => navigate(`/${query({ range: event.target.value })}`, { replace: true })}
    >
      {!RANGES.some(([value]) => value === range) && <option value={range}>Since {range}</option>}
      {RANGES.map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );
  return (
    <Page title="Overview" aside={choice}>
      {connectors.map((connector) => (
        <Connector key={connector} connector={connector} since={range === "all" ? undefined : range} />
      ))}
    </Page>
  );
}

function Connector({ connector, since }: { connector: string; since?: string }) {
  const [status, codes] = [useStatus(connector), useCodes(connector)];
  const trend = useApi<Trend>(route(connector, "verdicts") + query({ since }), SELDOM / 3);
  const events = useApi<Events>(
    route(connector, "records") + query({ type: "event", since, newest_first: true, limit: 1000 }),
    SELDOM,
  );
  return (
    <Card title={<Text>{connector}</Text>} aside={status.data && <State state={status.data.state} />}>
      <Loaded what="its status" asked={status}>
        {(status) => <Figures status={status} />}
      </Loaded>
      <div className="columns">
        <div>
          <h3>Verdicts over time</h3>
          <Loaded what="the verdicts" asked={trend}>
            {(trend) => <Chart connector={connector} since={since} trend={trend} />}
          </Loaded>
        </div>
        {status.data && (
          <div className="pressing">
            <h3>Needs attention</h3>
            <Attention status={status.data} codes={codes.data?.items} events={events.data} />
            <Loaded what="the events" asked={events}>
              {() => null}
            </Loaded>
            <Loaded what="the findings" asked={codes}>
              {() => null}
            </Loaded>
          </div>
        )}
      </div>
    </Card>
  );
}

function State({ state }: { state: string }) {
  if (useSession().source === "file") return <Badge look="note">from a file</Badge>;
  if (state === "streaming") return <Badge look="clean">{state}</Badge>;
  return <Badge look={state === "halted" ? "violation" : "unverifiable"}>{state}</Badge>;
}

function Figures({ status }: { status: Status }) {
  const isLive = useSession().source !== "file";
  const size = (count: number | null) => (count === null ? "unknown" : bytes(count));
  const signed = status.signed_head;
  return (
    <Facts
      facts={[
        ["Evidence complete through", status.complete_through ?? "nothing yet"],
        ["Lag", isLive ? size(status.lag_bytes) : undefined],
        ["Retained WAL", isLive ? size(status.retained_wal_bytes) : undefined],
        ["Open gaps", number(status.open_gaps.length)],
        ["Records", number(status.head_n)],
        ["Last signed (UTC)", signed ? <Time at={signed.signed_at} /> : undefined],
      ]}
    />
  );
}

function Attention({ status, codes, events }: { status: Status; codes?: Code[]; events?: Events }) {
  const found = concerns(status, codes ?? [], useSession().source);
  const firstNote = found.findIndex((it) => it.class === "note");
  if (events) found.splice(firstNote < 0 ? found.length : firstNote, 0, ...eventConcerns(events));
  if (found.length === 0) return codes && events && <Empty>Nothing needs attention.</Empty>;
  return (
    <ul className="attention">
      {found.map(({ class: kind, text, screen }, index) => (
        <li key={index}>
          <Icon look={CLASS_LOOKS[kind]} />
          {screen ? (
            <Link href={place(status.connector, screen)}>
              <Text>{text}</Text>
            </Link>
          ) : (
            <Text>{text}</Text>
          )}
        </li>
      ))}
    </ul>
  );
}
