import { useMutation, useQuery } from "@tanstack/react-query";
import { useReducer } from "react";
import { Link } from "wouter";

import { query, request, route, type Parameters } from "../../api/client";
import { useStatus } from "../../api/queries";
import { useSession } from "../../api/session";
import type { Page as ApiPage, ShortTransaction } from "../../api/types";
import { advance, beforePending, mayFollowPending, startFeed, TOO_MANY_PENDING } from "../../logic/feed";
import { counted, effects, firstFew, number } from "../../logic/words";
import { VerdictBadge } from "../../parts/Badges";
import { Card, Page, Table } from "../../parts/Page";
import { Empty, Failure, Loaded, Older, Warnings } from "../../parts/States";
import { Author, Text, Time } from "../../parts/Text";
import { transactionPlace, useParameters } from "../../places";
import { Filters } from "./Filters";
import { useStream } from "./useStream";

const PAGE = { short: true, newest_first: true, limit: 50 };

type Transactions = ApiPage<ShortTransaction>;

interface Start {
  page: Transactions;
  /** The record that the stream begins after. */
  after: number;
}

const LOOKING_BACK = { ...PAGE, limit: 1000 };
const MOST_PAGES_BACK = 10;

/** The stream begins before all that is pending, whether or not the filters let it through yet. */
async function start(connector: string, filters: URLSearchParams, signal: AbortSignal): Promise<Start> {
  const read = (...parameters: Parameters[]) =>
    request<Transactions>(route(connector, "transactions") + query(...parameters), { signal });
  const latest = await read(PAGE);
  const page = filters.size === 0 ? latest : await read(filters, PAGE);
  let after = beforePending(page, beforePending(latest, latest.items[0]?.n ?? 0));
  for (let [back, pages] = [latest, 0]; mayFollowPending(back); pages++) {
    if (pages === MOST_PAGES_BACK) {
      return { page: { ...page, warnings: [...(page.warnings ?? []), TOO_MANY_PENDING] }, after };
    }
    back = await read(LOOKING_BACK, { after: back.next });
    after = beforePending(back, after);
  }
  return { page, after };
}

export function Activity({ connector }: { connector: string }) {
  const filters = useParameters();
  const asked = useQuery({
    queryKey: ["activity", connector, filters.toString()],
    queryFn: ({ signal }) => start(connector, filters, signal),
    // Once it is loaded the stream keeps it current, so it is never asked for again, nor kept.
    enabled: ({ state }) => state.data === undefined,
    gcTime: 0,
  });
  return (
    <Page title="Activity">
      <Filters connector={connector} filters={filters} />
      <Loaded what="the transactions" asked={asked}>
        {(start) => (
          <LiveList key={filters.toString()} connector={connector} filters={filters} start={start} />
        )}
      </Loaded>
    </Page>
  );
}

function LiveList({
  connector,
  filters,
  start,
}: {
  connector: string;
  filters: URLSearchParams;
  start: Start;
}) {
  const [feed, dispatch] = useReducer(advance, start.page, startFeed);
  const canGrow = useSession().source !== "file";
  const path = route(connector, "stream") + query(filters, { short: true });
  const isLive = useStream(canGrow ? path : undefined, start.after, dispatch);
  const older = useMutation({
    mutationFn: () => {
      dispatch({ do: "pause" });
      const after = feed.shown.at(-1)?.n;
      return request<Transactions>(route(connector, "transactions") + query(filters, PAGE, { after }));
    },
    onSuccess: (page) => dispatch({ do: "addOlder", page }),
  });
  let standing = feed.isPaused ? `Paused, with ${number(feed.arrived)} new` : "Live";
  const state = useStatus(connector).data?.state ?? "streaming";
  if (state !== "streaming") standing = `Not live: the connector is ${state}`;
  if (!isLive) standing = "Not live: reconnecting";
  const controls = (
    <div className="line">
      <span className={standing === "Live" ? "live" : "quiet"}>{standing}</span>
      <button onClick={() => dispatch({ do: feed.isPaused ? "resume" : "pause" })}>
        {feed.isPaused ? "Resume" : "Pause"}
      </button>
    </div>
  );
  return (
    <Card title="Transactions, newest first" aside={canGrow && controls}>
      <Warnings warnings={feed.warnings} />
      {feed.shown.length === 0 ? (
        <Empty>
          {filters.size > 0 ? "No transaction fits these filters." : "No transaction has been stored yet."}
        </Empty>
      ) : (
        <Table
          columns={["Verdict", "Who", "What", "Findings", "Time (UTC)"]}
          widths={["8.5rem", "auto", "auto", "22%", "9.5rem"]}
          rows={feed.shown.map((it) => ({ key: it.n, cells: cells(connector, it) }))}
        />
      )}
      {older.error && <Failure lead="Could not load older ones." error={older.error} />}
      <Older
        list={{
          hasNextPage: feed.hasOlder,
          isFetchingNextPage: older.isPending,
          fetchNextPage: older.mutate,
        }}
      />
    </Card>
  );
}

function cells(connector: string, transaction: ShortTransaction) {
  const weighty = transaction.findings.filter((finding) => finding.class !== "note");
  const notes = transaction.findings.length - weighty.length;
  const codes = [...new Set(weighty.map(({ code }) => code)), ...(notes > 0 ? [counted(notes, "note")] : [])];
  return [
    <VerdictBadge verdict={transaction.verdict} />,
    <Link href={transactionPlace(connector, transaction.n)}>
      <Author of={transaction} />
    </Link>,
    <Text>{firstFew(effects(transaction), 3) || "no change seen"}</Text>,
    codes.length > 0 && <Text>{firstFew(codes, 3)}</Text>,
    <Time at={transaction.committed_at} />,
  ];
}
