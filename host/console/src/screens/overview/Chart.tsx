// Verdicts over time, as stacked bars. Each verdict has a pattern of its own.

import { Link } from "wouter";

import { VERDICTS, type Step, type Trend } from "../../api/types";
import { counted, number, time } from "../../logic/words";
import { Table } from "../../parts/Page";
import { Empty, Warnings } from "../../parts/States";
import { place } from "../../places";

function total(step: Step): number {
  return VERDICTS.reduce((sum, verdict) => sum + step[verdict], 0);
}

function minute(at: string): string {
  return time(at).slice(0, -3);
}

function length(minutes: number): string {
  if (minutes % 1440 === 0) return counted(minutes / 1440, "day");
  return minutes % 60 === 0 ? counted(minutes / 60, "hour") : counted(minutes, "minute");
}

export function Chart({ connector, since, trend }: { connector: string; since?: string; trend: Trend }) {
  const { steps, step_minutes: minutes } = trend;
  const tallest = Math.max(0, ...steps.map(total));
  const busy = steps.filter((step) => total(step) > 0);
  const within = (step: Step) => {
    const until = new Date(Date.parse(step.at) + minutes * 60_000).toISOString();
    return place(connector, "activity", { since: step.at, until });
  };
  const described = (step: Step) =>
    `${minute(step.at)}: ${VERDICTS.map((verdict) => `${number(step[verdict])} ${verdict}`).join(", ")}`;
  if (tallest === 0) {
    return (
      <>
        <Empty>No transaction committed in this period.</Empty>
        <Warnings warnings={trend.warnings} />
      </>
    );
  }
  return (
    <>
      <ul className="legend">
        {VERDICTS.map((verdict) => (
          <li key={verdict}>
            <span className={`swatch ${verdict}`} />
            <Link href={place(connector, "activity", { verdict, since })}>
              <strong>{number(steps.reduce((sum, step) => sum + step[verdict], 0))}</strong> {verdict}
            </Link>
          </li>
        ))}
      </ul>
      <div
        className="chart"
        role="img"
        aria-label="Bars of verdicts over time. The table below has their numbers."
      >
        {steps.map((step) => (
          <div key={step.at} className="bar" title={described(step)}>
            {VERDICTS.filter((verdict) => step[verdict] > 0).map((verdict) => (
              <div
                key={verdict}
                className={`swatch ${verdict}`}
                style={{ height: `${(100 * step[verdict]) / tallest}%` }}
              />
            ))}
          </div>
        ))}
      </div>
      <div className="axis quiet">
        <span>{minute(steps[0]?.at ?? "")}</span>
        <span>{minute(steps.at(-1)?.at ?? "")} UTC</span>
      </div>
      <details>
        <summary>
          Each bar is {length(minutes)}, and the tallest has {number(tallest)}. Show as a table
        </summary>
        <Table
          columns={["From (UTC)", ...VERDICTS]}
          rows={busy.toReversed().map((step) => ({
            key: step.at,
            cells: [
              <Link href={within(step)}>{minute(step.at)}</Link>,
              ...VERDICTS.map((it) => number(step[it])),
            ],
          }))}
        />
      </details>
      <Warnings warnings={trend.warnings} />
    </>
  );
}
