import { useEffect, useId, useRef, type ReactNode } from "react";

let hasShownOne = false;

interface Props {
  title: string;
  /** Beside the title. */
  aside?: ReactNode;
  children: ReactNode;
}

export function Page({ title, aside, children }: Props) {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    // As a new document would, so that the keyboard and a screen reader go on from the top.
    if (hasShownOne) {
      heading.current?.focus({ preventScroll: true });
      scrollTo(0, 0);
    }
    hasShownOne = true;
  }, []);
  useEffect(() => {
    document.title = `${title} · pgwitness`;
  }, [title]);
  return (
    <>
      <div className="heading">
        <h1 ref={heading} tabIndex={-1}>
          {title}
        </h1>
        {aside}
      </div>
      {children}
    </>
  );
}

export function Card({ title, aside, children }: Omit<Props, "title"> & { title: ReactNode }) {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <div className="heading">
        <h2 id={id}>{title}</h2>
        {aside}
      </div>
      {children}
    </section>
  );
}

/** Labels with their values, side by side. Those with no value are left out. */
export function Facts({ facts }: { facts: [string, ReactNode][] }) {
  return (
    <dl className="facts">
      {facts
        .filter(([, value]) => value !== undefined && value !== null)
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

interface TableProps {
  columns: string[];
  /** For a table whose columns should not move with what is in them. */
  widths?: string[];
  rows: { key: string | number; cells: ReactNode[] }[];
}

/** On a narrow screen each row becomes a block, with the column's name before each cell. */
export function Table({ columns, widths, rows }: TableProps) {
  return (
    <table>
      {widths && (
        <colgroup>
          {widths.map((width, index) => (
            <col key={index} style={{ width }} />
          ))}
        </colgroup>
      )}
      <thead>
        <tr>
          {columns.map((column) => (
            <th key={column} scope="col">
              {column}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map(({ key, cells }) => (
          <tr key={key}>
            {cells.map((cell, index) => (
              <td key={index} data-column={columns[index]}>
                <div>{cell}</div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
