// The console's own addresses.

import { useMemo } from "react";
import { useSearch } from "wouter/use-browser-location";

import { query, type Parameters } from "./api/client";

export type Screen = "activity" | "transaction" | "row" | "findings" | "boundary" | "plugins";

export function place(connector: string, screen: Screen, parameters: Parameters = {}): string {
  return `/${encodeURIComponent(connector)}/${screen}${query(parameters)}`;
}

/** Of the transaction that a record is, or is a finding on. */
export function transactionPlace(connector: string, n: number): string {
  return place(connector, "transaction", { id: `record:${n}` });
}

/** Not wouter's own, which decodes them once too often. */
export function useParameters(): URLSearchParams {
  const search = useSearch();
  return useMemo(() => new URLSearchParams(search), [search]);
}
