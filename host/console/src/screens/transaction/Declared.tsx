import type { Transaction } from "../../api/types";
import { compareFootprint, type Comparison, type Declaration } from "../../logic/footprint";
import { counted, firstFew } from "../../logic/words";
import { Icon } from "../../parts/Badges";
import { Card, Table } from "../../parts/Page";
import { Name, Text } from "../../parts/Text";

function declaredInWords(declared: Declaration | undefined): string {
  if (!declared) return "nothing";
  const { rows, maxRows, keys, columns } = declared;
  const parts = [
    rows !== undefined && `exactly ${counted(rows, "change")}`,
    maxRows !== undefined && `at most ${counted(maxRows, "change")}`,
    keys !== undefined && `${counted(keys, "row")} by key`,
    columns !== undefined && `only in ${firstFew(columns, 8) || "no column"}`,
  ];
  return parts.filter(Boolean).join(", ") || "at least 1 change";
}

function doneInWords({ done, changedColumns }: Comparison): string {
  return counted(done, "change") + (changedColumns.length > 0 ? `, in ${firstFew(changedColumns, 8)}` : "");
}

function Difference({ of: { differences, declared } }: { of: Comparison }) {
  if (differences.length === 0) {
    return (
      <span className="quiet">{declared?.keys === undefined ? "none" : "none in counts or columns"}</span>
    );
  }
  return (
    <strong>
      <Icon look="unverifiable" /> <Text>{differences.join("; ")}</Text>
    </strong>
  );
}

/** Nothing, unless the action declared a footprint. */
export function Declared({ transaction }: { transaction: Transaction }) {
  const rows = compareFootprint(transaction);
  if (rows === undefined) return null;
  return (
    <Card title="Declared against done">
      {rows === "unreadable" ? (
        <p className="notice doubt" role="note">
          The action declared a footprint that cannot be read.
        </p>
      ) : (
        <Table
          columns={["Table", "Operation", "Declared", "Done", "Difference"]}
          rows={rows.map((row, key) => ({
            key,
            cells: [
              <Name>{row.table}</Name>,
              row.operation,
              <Text>{declaredInWords(row.declared)}</Text>,
              <Text>{doneInWords(row)}</Text>,
              <Difference of={row} />,
            ],
          }))}
        />
      )}
    </Card>
  );
}
