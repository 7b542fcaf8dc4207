import { useQuery } from "@tanstack/react-query";
import { useRef } from "react";
import { Link } from "wouter";

import { query, Refusal, request, route } from "../../api/client";
import { SELDOM } from "../../api/queries";
import type { OtherRecord, Transaction as Found } from "../../api/types";
import { effects, number } from "../../logic/words";
import { VerdictBadge } from "../../parts/Badges";
import { Card, Facts, Page } from "../../parts/Page";
import { Empty, Loaded } from "../../parts/States";
import { Name, Text, Time } from "../../parts/Text";
import { place, useParameters } from "../../places";
import { Changes } from "./Changes";
import { Declared } from "./Declared";
import { Downloads } from "./Downloads";
import type { ChangesHandle } from "./Scroller";
import { Why } from "./Why";

const WHILE_PENDING = 500;

async function find(connector: string, id: string, signal: AbortSignal): Promise<Found | null> {
  try {
    const path = route(connector, "transactions", id) + query({ changes: false });
    const found = await request<Found | OtherRecord>(path, { signal });
    return found.type === "transaction" ? found : null;
  } catch (error) {
    if (error instanceof Refusal && error.status === 404) return null;
    throw error;
  }
}

export function Transaction({ connector }: { connector: string }) {
  const id = useParameters().get("id") ?? "";
  const asked = useQuery({
    queryKey: ["transaction", connector, id],
    queryFn: ({ signal }) => find(connector, id, signal),
    refetchInterval: ({ state }) => (state.data?.verdict === "pending" ? WHILE_PENDING : SELDOM),
  });
  return (
    <Page title="Transaction" aside={asked.data && <VerdictBadge verdict={asked.data.verdict} />}>
      <Loaded what="the transaction" asked={asked}>
        {(found) =>
          found ? (
            <Details key={found.n} connector={connector} transaction={found} />
          ) : (
            <Empty>
              There is no such transaction. It may have been pruned, or not be stored yet.{" "}
              <Link href={place(connector, "activity")}>See the activity.</Link>
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Details({ connector, transaction }: { connector: string; transaction: Found }) {
  const changes = useRef<ChangesHandle>(null);
  return (
    <>
      <Who connector={connector} transaction={transaction} />
      <Why connector={connector} transaction={transaction} showChange={(seq) => changes.current?.show(seq)} />
      <Declared transaction={transaction} />
      <Changes ref={changes} connector={connector} transaction={transaction} />
      <Downloads connector={connector} transaction={transaction} />
    </>
  );
}

function Who({ connector, transaction }: { connector: string; transaction: Found }) {
  const { action, flags } = transaction;
  const text = (value?: string | null) => (value == null ? undefined : <Text>{value}</Text>);
  const agent = (value?: string | null) =>
    value == null ? undefined : (
      <Link href={place(connector, "activity", { agent: value })}>{text(value)}</Link>
    );
  return (
    <Card title="Who and when">
      {transaction.class !== "bound" && (
        <p className="notice doubt" role="note">
          {transaction.class === "unattributed"
            ? "No action was begun, so nothing says who made this transaction."
            : `Its ledger row and its marker do not agree (${transaction.class}), so who made it is not certain.`}
        </p>
      )}
      <Facts
        facts={[
          ["Action", text(action?.action_id)],
          ["Agent, as it named itself", agent(action?.agent_id)],
          ["Database role", agent(action?.db_role)],
          ["Organisation", text(action?.org_id)],
          ["Committed (UTC)", <Time at={transaction.committed_at} />],
          ["Commit LSN", transaction.commit_lsn],
          ["Record", number(transaction.n)],
          ["Flags", flags.length > 0 ? <Name>{flags.join(", ")}</Name> : undefined],
        ]}
      />
      <p className="quiet">
        <Text>{effects(transaction).join("; ") || "No change to a watched table was seen."}</Text>
      </p>
    </Card>
  );
}
