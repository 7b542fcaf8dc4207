// One change: its row, and old → new with the changed cells marked.

import { Link } from "wouter";

import type { Change, Finding, Layout } from "../api/types";
import { own, rowSearch } from "../logic/names";
import { number, visible } from "../logic/words";
import { place } from "../places";
import { Badge, CLASS_LOOKS } from "./Badges";
import { Cell, Name } from "./Text";

const OPERATIONS = { I: "insert", U: "update", D: "delete", T: "truncate" };

interface Props {
  change: Change;
  layout: Layout | undefined;
  showsUnchanged: boolean;
  /** Given if its row's history is to be linked to. */
  connector?: string;
  /** Those that point at it. */
  findings?: Finding[];
}

export function ChangeView({ change, layout, showsUnchanged, connector, findings = [] }: Props) {
  const search = rowSearch(change, layout);
  const key = Object.entries(change.key ?? {});
  return (
    <div className={findings.length > 0 ? "change flagged" : "change"} data-seq={change.seq}>
      <div className="line">
        <span className="quiet">#{number(change.seq)}</span>
        <strong>{OPERATIONS[change.op]}</strong>
        <Name>{change.table}</Name>
        {key.map(([column, value]) => (
          <span key={column}>
            <Name>{`${column} =`}</Name> <Cell value={value} />
          </span>
        ))}
        {findings.map((finding) => (
          <Badge key={finding.n} look={CLASS_LOOKS[finding.class]}>
            {visible(finding.code)}
          </Badge>
        ))}
        {connector !== undefined && search && (
          <Link className="end" href={place(connector, "row", search)}>
            History<span className="unseen"> of the row in change {change.seq}</span>
          </Link>
        )}
      </div>
      <Cells change={change} layout={layout} showsUnchanged={showsUnchanged} />
    </div>
  );
}

function Cells({ change, layout, showsUnchanged }: Props) {
  if (change.op === "T") return <p className="quiet">Every row was removed. Postgres does not send them.</p>;
  const sent = Object.keys({ ...change.old, ...change.new });
  const ordered = (layout?.columns ?? []).map(({ name }) => name).filter((name) => sent.includes(name));
  const columns = [...new Set([...ordered, ...sent])];
  // Without its old value a column may have changed, unless Postgres says that it did not.
  const mayDiffer = (column: string) =>
    own(change.old, column) === undefined && !("u" in (own(change.new, column) ?? {}));
  const isChanged = (column: string) =>
    change.op === "U" && (change.changed?.includes(column) || mayDiffer(column));
  const isShown = (column: string) =>
    showsUnchanged || (change.op === "U" ? isChanged(column) : !own(change.key, column));
  const shown = columns.filter(isShown);
  if (shown.length === 0) return change.op === "U" ? <p className="quiet">No value changed.</p> : null;
  return (
    <dl className="cells">
      {shown.map((column) => {
        const [before, after] = [own(change.old, column), own(change.new, column)];
        return (
          <div key={column} className={isChanged(column) ? "changed" : undefined}>
            <dt>
              <Name>{column}</Name>
            </dt>
            <dd>
              {isChanged(column) ? (
                <>
                  <del>
                    <Cell value={before} />
                  </del>
                  <span role="img" aria-label="became">
                    {" → "}
                  </span>
                  <ins>
                    <Cell value={after} />
                  </ins>
                </>
              ) : (
                <Cell value={after === undefined || ("u" in after && before) ? before : after} />
              )}
            </dd>
          </div>
        );
      })}
    </dl>
  );
}
