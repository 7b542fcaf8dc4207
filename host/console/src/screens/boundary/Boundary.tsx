import { useBoundaries, useStatus } from "../../api/queries";
import type { Boundary as Watched } from "../../api/types";
import { namesOf, own } from "../../logic/names";
import { counted, firstFew } from "../../logic/words";
import { Card, Page, Table } from "../../parts/Page";
import { Empty, Loaded } from "../../parts/States";
import { Name } from "../../parts/Text";
import { Timeline } from "./Timeline";

/** Earlier ones are shown without what they changed. */
const BOUNDARIES_COMPARED = 30;

export function Boundary({ connector }: { connector: string }) {
  const [boundaries, status] = [useBoundaries(connector, BOUNDARIES_COMPARED), useStatus(connector)];
  const boundary = boundaries.data?.items[0];
  return (
    <Page title="Boundary">
      <div className="columns">
        <Card title="Watched">
          <Loaded what="the boundary" asked={boundaries}>
            {() =>
              boundary ? <Tables boundary={boundary} /> : <Empty>No boundary has been recorded yet.</Empty>
            }
          </Loaded>
        </Card>
        <Card title="Not seen">
          <Loaded what="the status" asked={status}>
            {({ unwatched_tables: unwatched }) => (
              <ul className="plain">
                {unwatched.length > 0 && (
                  <li>
                    <strong>New, and not watched:</strong> <Name>{firstFew(unwatched, 30)}</Name>
                  </li>
                )}
                <li>Any other table, and what triggers and cascades write there</li>
                <li>Reads, sequences, large objects, and work that was rolled back</li>
                <li>Effects outside the database, such as NOTIFY and foreign tables</li>
                {boundary && !boundary.keep_all_changes && (
                  <li>The rows of a large transaction past the image cap; its counts are exact</li>
                )}
                {boundary && !boundary.ddl_log && <li>Who ran DDL, since the DDL log is off</li>}
              </ul>
            )}
          </Loaded>
        </Card>
      </div>
      <Timeline connector={connector} boundaries={boundaries.data?.items ?? []} />
    </Page>
  );
}

function Tables({ boundary }: { boundary: Watched }) {
  const below = new Map<string, number>();
  for (const [name, layout] of Object.entries(boundary.tables)) {
    for (const above of namesOf(name, layout).slice(1)) below.set(above, (below.get(above) ?? 0) + 1);
  }
  const rows = (boundary.watched_tables ?? Object.keys(boundary.tables)).map((table) => {
    const sensitive = boundary.sensitive_columns.filter((column) => column.startsWith(`${table}.`));
    const key = own(boundary.tables, table)?.key ?? [];
    const partitions = below.get(table);
    const none = <span className="quiet">none</span>;
    const cells = [
      <>
        <Name>{table}</Name> {partitions && <span className="tag">{counted(partitions, "partition")}</span>}{" "}
        {boundary.mirrored_tables?.includes(table) && <span className="tag">mirrored</span>}
      </>,
      boundary.writable_tables.includes(table) ? "yes" : <span className="quiet">no</span>,
      key.length > 0 ? <Name>{key.join(", ")}</Name> : none,
      sensitive.length > 0 ? (
        <Name>{sensitive.map((it) => it.slice(table.length + 1)).join(", ")}</Name>
      ) : (
        none
      ),
    ];
    return { key: table, cells };
  });
  return <Table columns={["Table", "Agents may write", "Primary key", "Sensitive columns"]} rows={rows} />;
}
