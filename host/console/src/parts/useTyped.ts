import { useState, type ChangeEvent } from "react";

/** A field's text, which follows the address without the field being made anew and losing the focus. */
export function useTyped(inAddress: string) {
  const [field, setField] = useState({ inAddress, typed: inAddress });
  if (field.inAddress !== inAddress) setField({ inAddress, typed: inAddress });
  const onChange = (event: ChangeEvent<HTMLInputElement | HTMLSelectElement>) =>
    setField({ inAddress, typed: event.target.value });
  return [field.typed, onChange] as const;
}
