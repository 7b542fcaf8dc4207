// Each has a word and a shape of its own, so that colour is never the only sign.

import type { FindingClass, Verdict } from "../api/types";

type Look = Verdict | "note";

const SHAPES: Record<Look, string> = {
  clean: "M2.500 8.500l3.800 3.800 7.200-8",
  pending: "M8 1.800a6.200 6.200 0 1 0 0 12.400A6.200 6.200 0 0 0 8 1.800zM8 4.500V8l2.400 1.600",
  unverifiable: "M8 1.800l6.600 12H1.400zM8 6.300v3.200M8 11.600v.1",
  violation: "M3.500 3.500l9 9M12.500 3.500l-9 9",
  note: "M8 1.800a6.200 6.200 0 1 0 0 12.400A6.200 6.200 0 0 0 8 1.800zM8 7.500V11M8 5v.1",
};

export const CLASS_LOOKS: Record<FindingClass, Look> = {
  violation: "violation",
  gap: "unverifiable",
  note: "note",
};

export function Icon({ look }: { look: Look }) {
  return (
    <svg className={`icon ${look}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={SHAPES[look]} />
    </svg>
  );
}

export function Badge({ look, children }: { look: Look; children: string }) {
  return (
    <span className={`badge ${look}`}>
      <Icon look={look} />
      {children}
    </span>
  );
}

export function VerdictBadge({ verdict }: { verdict: Verdict }) {
  return <Badge look={verdict}>{verdict}</Badge>;
}

export function ClassBadge({ of }: { of: FindingClass }) {
  return <Badge look={CLASS_LOOKS[of]}>{of}</Badge>;
}
