// Every kept change of a transaction. Only those in view are fetched and drawn.

import { useVirtualizer } from "@tanstack/react-virtual";
import {
  memo,
  useImperativeHandle,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
  type KeyboardEvent,
  type Ref,
} from "react";
import { flushSync } from "react-dom";

import type { Finding } from "../../api/types";
import { own } from "../../logic/names";
import { number } from "../../logic/words";
import { ChangeView } from "../../parts/ChangeView";
import { Failure } from "../../parts/States";
import { useBatchOf, type Subject } from "./batches";

/** A browser cannot scroll an element much taller than this many changes make it. */
const SECTION = 100_000;
const LIKELY_HEIGHT = 72;
const FEW = 10;

export interface ChangesHandle {
  show(seq: number): void;
}

function pointedAt(findings: Finding[]): Map<number, Finding[]> {
  const bySeq = new Map<number, Finding[]>();
  for (const finding of findings) {
    for (const seq of new Set(finding.changes)) bySeq.set(seq, [...(bySeq.get(seq) ?? []), finding]);
  }
  return bySeq;
}

export function Scroller({
  ref,
  lastKept,
  ...subject
}: Subject & { ref: Ref<ChangesHandle>; lastKept: number }) {
  const { findings } = subject.transaction;
  const pointed = useMemo(() => pointedAt(findings), [findings]);
  const flagged = useMemo(() => [...pointed.keys()].sort((one, other) => one - other), [pointed]);
  const [showsUnchanged, setShowsUnchanged] = useState(lastKept <= FEW);
  const [onlyFlagged, setOnlyFlagged] = useState(false);
  const [before, setBefore] = useState(0);
  const seqAt = (index: number) => (onlyFlagged ? (flagged[index] ?? 1) : before + index + 1);
  const viewport = useRef<HTMLDivElement>(null);
  const [usualHeight, setUsualHeight] = useState(LIKELY_HEIGHT);
  const list = useVirtualizer({
    count: onlyFlagged ? flagged.length : Math.min(SECTION, lastKept - before),
    getScrollElement: () => viewport.current,
    estimateSize: () => usualHeight,
    overscan: 8,
    // A short list has no height until its rows are drawn, and they are drawn only into a height.
    initialRect: { width: 0, height: 600 },
  });
  const hasRows = list.getVirtualItems().length > 0;
  // Rows tend to be alike, so one that has loaded tells how much room to leave for those that have not.
  useLayoutEffect(() => {
    const rows = [...(viewport.current?.querySelectorAll<HTMLElement>("[data-seq]") ?? [])];
    const heights = rows.map((row) => row.offsetHeight).sort((one, other) => one - other);
    setUsualHeight(heights[heights.length >> 1] ?? LIKELY_HEIGHT);
  }, [showsUnchanged, hasRows]);
  const show = (wanted: number) => {
    const index = Math.min(Math.max(wanted, 1), lastKept) - 1;
    flushSync(() => {
      setOnlyFlagged(false);
      setBefore(index - (index % SECTION));
    });
    list.scrollToIndex(index % SECTION, { align: "start" });
    viewport.current?.focus({ preventScroll: true });
    viewport.current?.scrollIntoView({ block: "nearest" });
  };
  useImperativeHandle(ref, () => ({ show }));
  // The browser's own glide to the end stops short, as the rows that it passes take their true heights.
  const jumpToAnEnd = (event: KeyboardEvent) => {
    if (event.key !== "Home" && event.key !== "End") return;
    event.preventDefault();
    event.currentTarget.scrollIntoView({ block: "nearest" });
    list.scrollToIndex(event.key === "Home" ? 0 : list.options.count - 1);
  };

  return (
    <>
      <div className="line controls">
        <label className="check">
          <input
            type="checkbox"
            checked={showsUnchanged}
            onChange={(event) => setShowsUnchanged(event.target.checked)}
          />
          All columns
        </label>
        {flagged.length > 0 && lastKept > 1 && (
          <label className="check">
            <input
              type="checkbox"
              checked={onlyFlagged}
              onChange={(event) => setOnlyFlagged(event.target.checked)}
            />
            Only the {number(flagged.length)} that findings point at
          </label>
        )}
        {lastKept > SECTION && <Sections lastKept={lastKept} before={before} show={show} />}
        {lastKept > FEW && <GoTo lastKept={lastKept} show={show} />}
      </div>
      <div
        ref={viewport}
        className="viewport"
        tabIndex={0}
        onKeyDown={jumpToAnEnd}
        role="group"
        aria-label="Changes, in the order that they were made"
      >
        <div style={{ height: list.getTotalSize() }}>
          {list.getVirtualItems().map(({ index, start }) => (
            <div
              key={index}
              ref={list.measureElement}
              data-index={index}
              style={{ transform: `translateY(${start}px)` }}
            >
              <Entry
                {...subject}
                seq={seqAt(index)}
                showsUnchanged={showsUnchanged}
                usualHeight={usualHeight}
                findings={pointed.get(seqAt(index))}
              />
            </div>
          ))}
        </div>
      </div>
    </>
  );
}

function GoTo({ lastKept, show }: { lastKept: number; show: (seq: number) => void }) {
  return (
    <form
      className="line end"
      onSubmit={(event) => {
        event.preventDefault();
        show(Number(new FormData(event.currentTarget).get("seq")));
      }}
    >
      <label className="check">
        Go to change
        <input name="seq" type="number" required min={1} max={lastKept} />
      </label>
      <button>Go</button>
    </form>
  );
}

function Sections({
  lastKept,
  before,
  show,
}: {
  lastKept: number;
  before: number;
  show: (seq: number) => void;
}) {
  const starts = Array.from({ length: Math.ceil(lastKept / SECTION) }, (_, index) => index * SECTION);
  return (
    <select aria-label="Section" value={before} onChange={(event) => show(Number(event.target.value) + 1)}>
      {starts.map((start) => (
        <option key={start} value={start}>
          Changes {number(start + 1)} to {number(Math.min(start + SECTION, lastKept))}
        </option>
      ))}
    </select>
  );
}

interface EntryProps extends Subject {
  seq: number;
  showsUnchanged: boolean;
  usualHeight: number;
  findings?: Finding[];
}

const Entry = memo(function Entry({ seq, showsUnchanged, usualHeight, findings, ...subject }: EntryProps) {
  const { data, error, refetch } = useBatchOf(subject, seq);
  const change = data?.bySeq.get(seq);
  if (change) {
    const layout = own(subject.transaction.tables, change.table);
    return <ChangeView {...{ change, layout, showsUnchanged, findings }} connector={subject.connector} />;
  }
  return (
    <div className="change quiet" style={{ minHeight: usualHeight }}>
      {error ? (
        <Failure lead={`Could not load change ${number(seq)}.`} error={error} retry={refetch} />
      ) : (
        `#${number(seq)} ${data ? "is counted, but its row was not kept." : "is loading…"}`
      )}
    </div>
  );
});
