import { QueryClient, useInfiniteQuery, useQuery } from "@tanstack/react-query";

import { query, request, route, type Parameters } from "./client";
import type { BoundaryRecord, Code, Page, Status } from "./types";

export const queries = new QueryClient({
  defaultOptions: {
    // The session's own polling notices a lost connection, and has everything asked for again after it.
    queries: { retry: false, networkMode: "always", refetchOnWindowFocus: false },
    mutations: { networkMode: "always" },
  },
});

export const OFTEN = 3000;
export const SELDOM = 15_000;

export function useApi<T>(path: string, refetchInterval?: number) {
  return useQuery({
    queryKey: [path],
    queryFn: ({ signal }) => request<T>(path, { signal }),
    refetchInterval,
  });
}

/** A list, newest first, that grows a page at a time. `before` is the record to begin below. */
export function usePages<T>(path: string, parameters: Parameters, before = 0) {
  return useInfiniteQuery({
    refetchInterval: SELDOM,
    queryKey: [path, query(parameters), before],
    initialPageParam: before,
    queryFn: ({ pageParam: after, signal }) =>
      request<Page<T>>(path + query(parameters, { newest_first: true, after }), { signal }),
    getNextPageParam: (page) => page.next,
    select: ({ pages }) => ({
      items: pages.flatMap((page) => page.items),
      warnings: [...new Set(pages.flatMap((page) => page.warnings ?? []))],
    }),
  });
}

export function useStatus(connector: string) {
  return useApi<Status>(route(connector), OFTEN);
}

export function useCodes(connector: string) {
  return useApi<{ items: Code[] }>(route(connector, "codes"), SELDOM);
}

/** The latest first. */
export function useBoundaries(connector: string, limit: number) {
  const parameters = { type: "boundary", newest_first: true, limit };
  return useApi<Page<BoundaryRecord>>(route(connector, "records") + query(parameters), SELDOM);
}
