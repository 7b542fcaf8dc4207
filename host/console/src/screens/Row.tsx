// One row over time, with the gaps and capped transactions that could hide a change to it.

import { Link, useLocation } from "wouter";

import { query, route } from "../api/client";
import { queries, SELDOM, useApi, useBoundaries, usePages } from "../api/queries";
import type { Boundary, Gap, HistoryStep, Page as ApiPage } from "../api/types";
import { lsn, namesOf, own, quoted, recordedTable, typedTable } from "../logic/names";
import { counted, visible } from "../logic/words";
import { VerdictBadge } from "../parts/Badges";
import { ChangeView } from "../parts/ChangeView";
import { GapView } from "../parts/Concerns";
import { Card, Page } from "../parts/Page";
import { Empty, Loaded, Older, Warnings } from "../parts/States";
import { Author, Name, Time } from "../parts/Text";
import { useTyped } from "../parts/useTyped";
import { place, transactionPlace, useParameters } from "../places";

const MOST_GAPS = 1000;
const CHANGES_SHOWN = 20;

interface Props {
  connector: string;
  boundary: Boundary;
  row: URLSearchParams;
}

export function Row({ connector }: { connector: string }) {
  const row = useParameters();
  return (
    <Page title="Row">
      <Loaded what="the tables" asked={useBoundaries(connector, 1)}>
        {({ items: [boundary = NO_BOUNDARY] }) => (
          <>
            <Lookup connector={connector} boundary={boundary} row={row} />
            {row.has("key") ? (
              <History connector={connector} boundary={boundary} row={row} />
            ) : (
              <Empty>Name a row by its primary key, to see who changed it and when.</Empty>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}

const NO_BOUNDARY: Boundary = { watched_tables: [], writable_tables: [], sensitive_columns: [], tables: {} };

function Lookup({ connector, boundary, row }: Props) {
  const [, navigate] = useLocation();
  const named = recordedTable(row.get("table") ?? "");
  const tables = Object.entries(boundary.tables).filter(
    ([name, it]) => it.key.length > 0 && (!it.root || name === named),
  );
  const [table, setTable] = useTyped(own(boundary.tables, named) ? named : (tables[0]?.[0] ?? ""));
  const layout = own(boundary.tables, table);
  if (!layout) return null;
  const given = (column: string, index: number) => {
    const [keys, prefix] = [table === named ? row.getAll("key") : [], `${quoted(column)}=`];
    return keys.find((key) => key.startsWith(prefix))?.slice(prefix.length) ?? keys[index];
  };
  const find = (form: HTMLFormElement) => {
    const [values, search] = [
      new FormData(form).getAll("key") as string[],
      new URLSearchParams({ table: typedTable(layout) }),
    ];
    layout.key.forEach((column, index) => search.append("key", `${quoted(column)}=${values[index]}`));
    navigate(place(connector, "row", search));
    void queries.invalidateQueries({ queryKey: [route(connector, "history")] });
  };
  return (
    <form
      className="card fields"
      aria-label="Find a row"
      onSubmit={(event) => {
        event.preventDefault();
        find(event.currentTarget);
      }}
    >
      <label>
        Table
        <select value={table} onChange={setTable}>
          {tables.map(([name]) => (
            <option key={name} value={name}>
              {visible(name)}
            </option>
          ))}
        </select>
      </label>
      {layout.key.map((column, index) => (
        <label key={`${table} ${column}`}>
          {visible(column)}
          <KeyInput value={given(column, index) ?? ""} />
        </label>
      ))}
      <button className="primary">Show its history</button>
    </form>
  );
}

function KeyInput({ value }: { value: string }) {
  const [typed, setTyped] = useTyped(value);
  return <input name="key" value={typed} onChange={setTyped} spellCheck={false} autoCapitalize="none" />;
}

function History({ connector, boundary, row }: Props) {
  const history = usePages<HistoryStep>(
    route(connector, "history"),
    new URLSearchParams(query(row, { doubtful: true, limit: 50 })),
  );
  const gaps = useApi<ApiPage<Gap>>(
    route(connector, "gaps") + query({ newest_first: true, limit: MOST_GAPS }),
    SELDOM,
  );
  const table = recordedTable(row.get("table") ?? "");
  const names = namesOf(table, own(boundary.tables, table));
  const couldHide = (gap: Gap) => gap.tables.length === 0 || gap.tables.some((name) => names.includes(name));
  return (
    <Card title="History, newest first">
      <Loaded what="the history" asked={history}>
        {({ items: steps, warnings }) => (
          <Loaded what="the gaps" asked={gaps}>
            {({ items, next }) => (
              <>
                <Warnings
                  warnings={
                    next === null ? warnings : [...warnings, `only the latest ${MOST_GAPS} gaps are shown`]
                  }
                />
                {steps.length === 0 && <Empty>No change to this row is in the evidence.</Empty>}
                <ol className="timeline">
                  {merged(steps, items.filter(couldHide), history.hasNextPage).map((it) =>
                    "verdict" in it ? (
                      <Step key={it.n} connector={connector} boundary={boundary} step={it} />
                    ) : (
                      <li key={`gap ${it.id}`} className="doubtful">
                        <GapView gap={it}>
                          <p>
                            <strong>A change to this row could be hidden here.</strong>
                          </p>
                        </GapView>
                      </li>
                    ),
                  )}
                </ol>
                <Older list={history} />
              </>
            )}
          </Loaded>
        )}
      </Loaded>
    </Card>
  );
}

/** Both are newest first. A gap goes before the first step that is not past its end. */
function merged(steps: HistoryStep[], gaps: Gap[], hasOlder: boolean): (HistoryStep | Gap)[] {
  const all = [];
  let left = gaps;
  for (const step of steps) {
    const isLater = (gap: Gap) => gap.to_lsn === null || lsn(gap.to_lsn) >= lsn(step.commit_lsn);
    all.push(...left.filter(isLater), step);
    left = left.filter((gap) => !isLater(gap));
  }
  return hasOlder ? all : [...all, ...left];
}

function Step({ connector, boundary, step }: Omit<Props, "row"> & { step: HistoryStep }) {
  const isDoubtful = step.changes.length === 0;
  const truncates = Object.values(step.counts).some((counts) => counts.truncate > 0);
  const more = step.changes.length - CHANGES_SHOWN;
  return (
    <li className={isDoubtful ? "doubtful" : undefined}>
      <div className="line">
        <VerdictBadge verdict={step.verdict} />
        <Link href={transactionPlace(connector, step.n)}>
          <Author of={step} />
        </Link>
        <span className="quiet end">
          <Time at={step.committed_at} />
        </span>
      </div>
      {isDoubtful && truncates && (
        <p>
          <strong>A truncate removed every row of a table, perhaps this one.</strong>
        </p>
      )}
      {isDoubtful && !truncates && (
        <p>
          <strong>This could have changed the row unseen.</strong> The keys of some of its{" "}
          {counted(step.total, "change")} are not known: <Name>{step.flags.join(", ")}</Name>
        </p>
      )}
      {step.changes.slice(0, CHANGES_SHOWN).map((change) => (
        <ChangeView
          key={change.seq}
          change={change}
          layout={own(boundary.tables, change.table)}
          showsUnchanged={false}
        />
      ))}
      {more > 0 && <p className="quiet">The transaction has {counted(more, "more change")} to this row.</p>}
    </li>
  );
}
