import type { Finding, Transaction } from "../../api/types";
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
    keys !== undefined && `only ${firstFew(keys, 3) || "no row"}`,
    columns !== undefined && `only in ${firstFew(columns, 8) || "no column"}`,
  ];
  return parts.filter(Boolean).join(", ") || "at least 1 change";
}

function doneInWords({ done, changedColumns }: Comparison): string {
  return counted(done, "change") + (changedColumns.length > 0 ? `, in ${firstFew(changedColumns, 8)}` : "");
}

/** Those of the plugin `footprint`, under whatever name it is installed. */
const JUDGEMENTS = /^(footprint_|undeclared_|row_count_differs$|declared_key_untouched$|keys_unverifiable$)/;

function Difference({ of: { differences } }: { of: Comparison }) {
  if (differences.length === 0) return <span className="quiet">as declared</span>;
  return (
    <strong>
      <Text>{differences.join("; ")}</Text>
    </strong>
  );
}

function Judgement({ findings }: { findings: Finding[] }) {
  const codes = [...new Set(findings.map(({ code }) => code))].filter((code) => JUDGEMENTS.test(code));
  if (codes.length === 0) {
    return <p className="quiet">No plugin objected to this. Only a plugin compares the keys.</p>;
  }
  return (
    <p>
      <Icon look="unverifiable" /> A plugin objected: <Name>{codes.join(", ")}</Name>
    </p>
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
          columns={["Table", "Operation", "Declared", "Done", "Counts and columns"]}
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
      <Judgement findings={transaction.findings} />
    </Card>
  );
}
