import type { Ref } from "react";

import { counted } from "../../logic/words";
import { Card } from "../../parts/Page";
import { Empty, Loaded } from "../../parts/States";
import { useBatchOf, type Subject } from "./batches";
import { Scroller, type ChangesHandle } from "./Scroller";

export function Changes({ ref, ...subject }: Subject & { ref: Ref<ChangesHandle> }) {
  const { total } = subject.transaction;
  return (
    <Card title={counted(total, "change")}>
      <Loaded what="the changes" asked={useBatchOf(subject, 1)}>
        {({ lastKept }) => (
          <>
            {lastKept < total && (
              <p className="notice doubt" role="note">
                The rows of the last {counted(total - lastKept, "change")} were not kept. The counts and the
                digest cover them.
              </p>
            )}
            {total === 0 && <Empty>No change to a watched table was seen.</Empty>}
            {lastKept > 0 && <Scroller ref={ref} {...subject} lastKept={lastKept} />}
          </>
        )}
      </Loaded>
    </Card>
  );
}
