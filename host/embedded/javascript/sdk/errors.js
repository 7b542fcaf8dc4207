// The library's exceptions. None of them quotes a row's value.

/** Fails the call, or refuses the settings, in words meant for the user. */
export class PluginError extends Error {}

/** A value is not known, or is not of the type asked for. */
export class Unreadable extends PluginError {}

/** The host cannot answer a lookup. Let it pass: the host records a gap, and no failure. */
export class RowUnknown extends PluginError {}

/**
 * The next step for someone who typed a name that is not known.
 * @param {Iterable<string>} known
 */
export function choices(known) {
  const names = Array.from(known, (name) => `\`${name}\``);
  return names.length > 0 ? `expected one of ${names.join(", ")}` : "none is expected here";
}
