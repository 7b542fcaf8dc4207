import { useEffect, useRef, type ComponentType } from "react";
import { Link, useLocation } from "wouter";

import { queries } from "./api/queries";
import { SessionContext, useSession, useSessionQuery } from "./api/session";
import { own } from "./logic/names";
import { Page } from "./parts/Page";
import { Empty, Loading } from "./parts/States";
import { Activity } from "./screens/activity/Activity";
import { Boundary } from "./screens/boundary/Boundary";
import { Findings } from "./screens/Findings";
import { Overview } from "./screens/overview/Overview";
import { Plugins } from "./screens/Plugins";
import { Row } from "./screens/Row";
import { SignIn } from "./screens/SignIn";
import { Transaction } from "./screens/transaction/Transaction";
import { Shell } from "./Shell";

const SCREENS: Record<string, ComponentType<{ connector: string }>> = {
  activity: Activity,
  transaction: Transaction,
  row: Row,
  findings: Findings,
  boundary: Boundary,
  plugins: Plugins,
};

export function App() {
  const { data: session, isFetched, dataUpdatedAt, errorUpdatedAt } = useSessionQuery();
  const isLost = errorUpdatedAt > dataUpdatedAt;
  const wasLost = useRef(false);
  useEffect(() => {
    if (wasLost.current && !isLost) void queries.invalidateQueries();
    wasLost.current = isLost;
  }, [isLost]);
  // A file that is served again may have been judged by other plugins.
  const replayedAt = session?.source === "file" ? session.started_at : undefined;
  const firstReplayedAt = useRef(replayedAt);
  useEffect(() => {
    firstReplayedAt.current ??= replayedAt;
    if (replayedAt !== undefined && replayedAt !== firstReplayedAt.current) location.reload();
  }, [replayedAt]);

  if (!isFetched) return <Loading what="the console" />;
  if (!session) return <SignIn isLost={isLost} />;
  return (
    <SessionContext value={session}>
      <Screens lostSince={isLost ? dataUpdatedAt : undefined} />
    </SessionContext>
  );
}

function Screens({ lostSince }: { lostSince?: number }) {
  const { connectors } = useSession();
  useLocation();
  // The router's own path is decoded in part, which would spoil a name with `%` in it.
  const [first = "", screen = ""] = location.pathname.split("/").slice(2);
  const connector = connectors.find((name) => encodeURIComponent(name) === first);
  const Screen = own(SCREENS, screen);
  let content = <NotFound />;
  if (first === "") content = <Overview />;
  if (connector !== undefined && Screen) content = <Screen key={connector} connector={connector} />;
  return (
    <Shell connector={connector} screen={screen} lostSince={lostSince}>
      {content}
    </Shell>
  );
}

function NotFound() {
  return (
    <Page title="No such page">
      <Empty>
        This address names no screen, or a connector that is not served.{" "}
        <Link href="/">Go to the overview.</Link>
      </Empty>
    </Page>
  );
}
