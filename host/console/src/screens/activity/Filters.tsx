// The filters of `pgwitness log`, under the same names in the address.

import { Link, useLocation } from "wouter";

import { VERDICTS } from "../../api/types";
import { useTyped } from "../../parts/useTyped";
import { place } from "../../places";

interface Field {
  name: string;
  label: string;
  hint?: string;
  /** Each value, and what it is shown as if that differs. */
  choices?: readonly (string | [string, string])[];
}

const COMMON: Field[] = [
  { name: "verdict", label: "Verdict", choices: VERDICTS },
  { name: "agent", label: "Agent or role" },
  { name: "table", label: "Table" },
  { name: "since", label: "Since", hint: "2h, or a date" },
];

const MORE: Field[] = [
  { name: "until", label: "Until", hint: "2h, or a date" },
  { name: "action", label: "Action" },
  { name: "key", label: "Key", hint: "42, or id=42" },
  { name: "changed", label: "Changed column" },
  { name: "class", label: "Class", hint: "bound, unattributed, gap…" },
  { name: "plugin", label: "Plugin" },
  { name: "code", label: "Code" },
  { name: "severity", label: "Least severity", choices: ["info", "warning", "error", "critical"] },
  { name: "open", label: "Findings", choices: [["true", "not acknowledged"]] },
];

export function Filters({ connector, filters }: { connector: string; filters: URLSearchParams }) {
  const [, navigate] = useLocation();
  const apply = (form: HTMLFormElement) => {
    const entries = [...new FormData(form)].filter((entry): entry is [string, string] => entry[1] !== "");
    navigate(place(connector, "activity", new URLSearchParams(entries)));
  };
  // A key of several columns is given once for each.
  const inputs = (field: Field) =>
    (filters.has(field.name) ? filters.getAll(field.name) : [""]).map((value, index) => (
      <Input key={`${field.name} ${index}`} field={field} value={value} />
    ));
  return (
    <form
      className="card"
      aria-label="Filters"
      onSubmit={(event) => {
        event.preventDefault();
        apply(event.currentTarget);
      }}
    >
      <div className="fields">
        {COMMON.flatMap(inputs)}
        <button className="primary">Filter</button>
        {filters.size > 0 && (
          <Link className="button" href={place(connector, "activity")}>
            Clear
          </Link>
        )}
      </div>
      <details open={MORE.some(({ name }) => filters.has(name))}>
        <summary>More filters</summary>
        <div className="fields">{MORE.flatMap(inputs)}</div>
      </details>
    </form>
  );
}

function Input({ field: { name, label, hint, choices }, value }: { field: Field; value: string }) {
  const [typed, setTyped] = useTyped(value);
  const options = choices?.map((choice) => (typeof choice === "string" ? [choice, choice] : choice));
  return (
    <label>
      {label}
      {options ? (
        <select name={name} value={typed} onChange={setTyped}>
          <option value="">any</option>
          {options.map(([value, shown]) => (
            <option key={value} value={value}>
              {shown}
            </option>
          ))}
        </select>
      ) : (
        <input
          name={name}
          value={typed}
          onChange={setTyped}
          placeholder={hint}
          spellCheck={false}
          autoCapitalize="none"
        />
      )}
    </label>
  );
}
