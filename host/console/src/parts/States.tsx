// Loading, failed, empty and incomplete: the same on every screen.

import type { ReactNode } from "react";

import { Unreachable } from "../api/client";
import { sentence, visible } from "../logic/words";

export function Loading({ what }: { what: string }) {
  return (
    <p className="loading" role="status">
      Loading {what}…
    </p>
  );
}

export function Empty({ children }: { children: ReactNode }) {
  return <p className="empty">{children}</p>;
}

export function Failure({ lead, error, retry }: { lead: string; error: Error; retry?: () => unknown }) {
  return (
    <div className="notice failure" role="alert">
      <p>
        <strong>{lead}</strong>{" "}
        {error instanceof Unreachable ? `${error.message}.` : visible(sentence(error.message))}
      </p>
      {retry && <button onClick={() => void retry()}>Try again</button>}
    </div>
  );
}

interface Asked<T> {
  data: T | undefined;
  error: Error | null;
  refetch: () => unknown;
}

/** What was loaded stays in view when asking again fails. */
export function Loaded<T>({
  what,
  asked,
  children,
}: {
  what: string;
  asked: Asked<T>;
  children: (data: T) => ReactNode;
}) {
  const { data, error, refetch } = asked;
  if (data === undefined) {
    return error ? (
      <Failure lead={`Could not load ${what}.`} error={error} retry={refetch} />
    ) : (
      <Loading what={what} />
    );
  }
  return (
    <>
      {error && !(error instanceof Unreachable) && (
        <Failure lead={`Could not bring ${what} up to date.`} error={error} retry={refetch} />
      )}
      {children(data)}
    </>
  );
}

export function Warnings({ warnings = [] }: { warnings?: string[] }) {
  return warnings.map((warning) => (
    <p key={warning} className="notice doubt" role="note">
      {visible(sentence(warning))}
    </p>
  ));
}

interface Paged {
  hasNextPage: boolean;
  isFetchingNextPage: boolean;
  fetchNextPage: () => unknown;
}

export function Older({ list }: { list: Paged }) {
  if (!list.hasNextPage) return null;
  return (
    <button className="older" onClick={() => list.isFetchingNextPage || void list.fetchNextPage()}>
      {list.isFetchingNextPage ? "Loading…" : "Show older"}
    </button>
  );
}
