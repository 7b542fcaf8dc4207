// A finding or a gap, wherever it is shown.

import type { ReactNode } from "react";

import type { Acknowledged, Finding, Gap } from "../api/types";
import { firstFew } from "../logic/words";
import { ClassBadge } from "./Badges";
import { Name, Text, Time } from "./Text";

export function FindingView({ finding, children }: { finding: Finding; children?: ReactNode }) {
  return (
    <>
      <div className="line">
        <ClassBadge of={finding.class} />
        <strong>
          <Text>{finding.plugin}</Text>
        </strong>
        <Name>{finding.code}</Name>
        <span className="quiet">{finding.severity}</span>
        {finding.shadow && <span className="tag">shadow: would be a {finding.shadow.class}</span>}
      </div>
      <Message finding={finding} />
      {children}
      <Handled by={finding.acknowledged} />
    </>
  );
}

export function Message({ finding }: { finding: Finding }) {
  return (
    <p>
      <Text>{finding.message}</Text>
      {finding.partial && <Text>{` (reached on part of the rows: ${finding.partial})`}</Text>}
    </p>
  );
}

export function GapView({ gap, children }: { gap: Gap; children?: ReactNode }) {
  return (
    <>
      <div className="line">
        <ClassBadge of="gap" />
        <Name>{gap.code}</Name>
        {gap.to_lsn === null && <span className="tag">still open</span>}
        {gap.severity && <span className="quiet">{gap.severity}</span>}
      </div>
      <GapDetail gap={gap} />
      {children}
      <Handled by={gap.acknowledged} />
    </>
  );
}

export function GapDetail({ gap }: { gap: Gap }) {
  return (
    <>
      <p>
        <Text>{gap.detail}</Text>
      </p>
      <p className="quiet">
        From {gap.from_lsn} {gap.to_lsn ? `to ${gap.to_lsn}` : "on"}
        {gap.tables.length > 0 && <Text>{`, in ${firstFew(gap.tables)}`}</Text>}
      </p>
    </>
  );
}

function Handled({ by: mark }: { by?: Acknowledged }) {
  if (!mark) return null;
  return (
    <p className="quiet">
      Acknowledged by <Text>{mark.by}</Text> at <Time at={mark.at} />: <Text>{mark.note}</Text>
    </p>
  );
}
