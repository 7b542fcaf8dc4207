import { useEffect, useState } from "react";

import type { FeedAction, StreamEvent } from "../../logic/feed";

/** Events are handed on in batches, since a busy database sends thousands a second. */
const BATCH_MS = 200;
const RETRY_MS = 2000;

/** Follows the stream at `path` from past a record. Returns false while it is cut off. */
export function useStream(
  path: string | undefined,
  after: number,
  dispatch: (action: FeedAction) => void,
): boolean {
  const [isLive, setLive] = useState(true);
  useEffect(() => {
    if (path === undefined) return;
    let source: EventSource | undefined;
    let from = String(after);
    let events: StreamEvent[] = [];
    let retry: number | undefined;

    const connect = () => {
      source?.close();
      clearTimeout(retry);
      // A browser opens only six connections to a server, so a hidden tab gives its own up.
      if (document.hidden) return;
      source = new EventSource(`${path}&after=${from}`);
      source.onopen = () => setLive(true);
      source.onmessage = ({ data, lastEventId }: MessageEvent<string>) => {
        from = lastEventId || from;
        events.push(JSON.parse(data) as StreamEvent);
      };
      source.onerror = () => {
        source?.close();
        setLive(false);
        retry = window.setTimeout(connect, RETRY_MS);
      };
    };
    const batches = setInterval(() => {
      if (events.length > 0) dispatch({ do: "receive", events });
      events = [];
    }, BATCH_MS);
    document.addEventListener("visibilitychange", connect);
    connect();
    return () => {
      source?.close();
      clearTimeout(retry);
      clearInterval(batches);
      document.removeEventListener("visibilitychange", connect);
    };
  }, [path, after, dispatch]);
  return isLive;
}
