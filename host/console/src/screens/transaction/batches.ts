// A transaction's changes, fetched a batch at a time.

import { useQuery } from "@tanstack/react-query";

import { query, request, route } from "../../api/client";
import type { Change, Page, Transaction } from "../../api/types";

const BATCH = 200;

export interface Subject {
  connector: string;
  transaction: Transaction;
}

interface Batch {
  bySeq: Map<number, Change>;
  lastKept: number;
}

async function fetchBatch(path: string, index: number, signal: AbortSignal): Promise<Batch> {
  const [batch, end] = [{ bySeq: new Map<number, Change>(), lastKept: 0 }, (index + 1) * BATCH];
  // A page ends early if its values are large.
  for (let after: number | null = index * BATCH; after !== null && after < end;) {
    const page: Page<Change> & { last_kept: number } = await request(
      path + query({ after, limit: end - after }),
      { signal },
    );
    page.items.forEach((change) => batch.bySeq.set(change.seq, change));
    batch.lastKept = page.last_kept;
    after = page.next;
  }
  return batch;
}

export function useBatchOf({ connector, transaction }: Subject, seq: number) {
  const path = route(connector, "transactions", `record:${transaction.n}`, "changes");
  const index = Math.floor((seq - 1) / BATCH);
  return useQuery({
    queryKey: [path, index],
    queryFn: ({ signal }) => fetchBatch(path, index, signal),
    staleTime: Infinity,
    gcTime: 30_000,
  });
}
