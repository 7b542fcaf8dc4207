// The live list of transactions: what is shown, and what waits while it is paused.

import type { Page, ShortTransaction, Verdict } from "../api/types";

const FEWEST_KEPT = 100;

export interface Feed {
  /** Newest first. */
  shown: ShortTransaction[];
  waiting: ShortTransaction[];
  /** How many came during the pause, which may be more than wait. */
  arrived: number;
  isPaused: boolean;
  hasOlder: boolean;
  warnings: string[];
}

export type StreamEvent =
  ShortTransaction | { type: "verdict"; n: number; verdict: Verdict } | { type: "warning"; warning: string };

export type FeedAction =
  | { do: "receive"; events: StreamEvent[] }
  | { do: "addOlder"; page: Page<ShortTransaction> }
  | { do: "pause" }
  | { do: "resume" };

export function startFeed(page: Page<ShortTransaction>): Feed {
  const warnings = lasting(page.warnings);
  return {
    shown: page.items,
    waiting: [],
    arrived: 0,
    isPaused: false,
    hasOlder: page.next !== null,
    warnings,
  };
}

export const TOO_MANY_PENDING =
  "this list may be incomplete: over 10,000 transactions are pending; load it again once they have settled";

/** The lesser of `n` and the record before the page's oldest pending transaction. */
export function beforePending(page: Page<ShortTransaction>, n: number): number {
  return Math.min(n, ...page.items.filter(({ verdict }) => verdict === "pending").map((it) => it.n - 1));
}

/** Whether older ones may be pending too. None is before one that is clean. */
export function mayFollowPending({ items, next }: Page<ShortTransaction>): boolean {
  const verdicts = new Set(items.map(({ verdict }) => verdict));
  return next !== null && verdicts.has("pending") && !verdicts.has("clean");
}

/** The stream itself brings a transaction that was passed over as pending. */
function lasting(warnings: string[] = []): string[] {
  return warnings.filter((warning) => !warning.includes("is pending; ask again"));
}

export function advance(feed: Feed, action: FeedAction): Feed {
  switch (action.do) {
    case "pause":
      return { ...feed, isPaused: true };
    case "resume":
      return showWaiting({ ...feed, isPaused: false });
    case "addOlder": {
      const { items, next, warnings } = action.page;
      const all = [...new Set([...feed.warnings, ...lasting(warnings)])];
      return {
        ...feed,
        shown: newestFirst([...items, ...feed.shown]),
        hasOlder: next !== null,
        warnings: all,
      };
    }
    case "receive": {
      const received = receive(feed, action.events);
      return feed.isPaused ? received : showWaiting(received);
    }
  }
}

function receive(feed: Feed, events: StreamEvent[]): Feed {
  const [shown, waiting] = [byNumber(feed.shown), byNumber(feed.waiting)];
  const [warnings, waited] = [new Set(feed.warnings), waiting.size];
  const oldest = feed.hasOlder ? (feed.shown.at(-1)?.n ?? 0) : 0;
  for (const event of events) {
    if (event.type === "warning") {
      warnings.add(event.warning);
    } else if (event.type === "transaction" && event.n >= oldest) {
      (shown.has(event.n) ? shown : waiting).set(event.n, event);
    } else if (event.type === "verdict") {
      const holder = shown.has(event.n) ? shown : waiting;
      const known = holder.get(event.n);
      if (known) holder.set(event.n, { ...known, verdict: event.verdict });
    }
  }
  return {
    ...feed,
    shown: [...shown.values()],
    // One more than is kept, so that resuming knows that it must let the older ones go.
    waiting: newestFirst([...waiting.values()]).slice(0, FEWEST_KEPT + 1),
    arrived: feed.arrived + waiting.size - waited,
    warnings: [...warnings],
  };
}

function showWaiting(feed: Feed): Feed {
  if (feed.waiting.length === 0) return feed;
  const all = newestFirst([...feed.shown, ...feed.waiting]);
  const shown = all.slice(0, FEWEST_KEPT);
  return { ...feed, shown, waiting: [], arrived: 0, hasOlder: feed.hasOlder || shown.length < all.length };
}

function byNumber(list: ShortTransaction[]): Map<number, ShortTransaction> {
  return new Map(list.map((it) => [it.n, it]));
}

function newestFirst(list: ShortTransaction[]): ShortTransaction[] {
  return [...byNumber(list).values()].sort((one, other) => other.n - one.n);
}
