// Requests to the public API, which is all that the console reads.

export type Parameters = Record<string, string | number | boolean | null | undefined> | URLSearchParams;

/** The server answered, and said no. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    cause: string,
  ) {
    super(cause);
  }
}

export class Unreachable extends Error {
  constructor() {
    super("pgwitness does not answer");
  }
}

export function query(...all: Parameters[]): string {
  const joined = new URLSearchParams();
  for (const parameters of all) {
    const entries = parameters instanceof URLSearchParams ? [...parameters] : Object.entries(parameters);
    for (const [name, value] of entries) {
      if (value !== undefined && value !== null) joined.append(name, String(value));
    }
  }
  return joined.size > 0 ? `?${joined}` : "";
}

export function route(connector: string, ...parts: string[]): string {
  return ["/v1/connectors", ...[connector, ...parts].map(encodeURIComponent)].join("/");
}

export async function requestText(path: string, options: RequestInit = {}): Promise<string> {
  let response: Response;
  let text: string;
  try {
    response = await fetch(path, options);
    text = await response.text();
  } catch {
    throw new Unreachable();
  }
  if (response.ok) return text;
  // Only pgwitness answers in JSON. Anything else is a proxy that could not reach it.
  if (!response.headers.get("content-type")?.includes("json")) throw new Unreachable();
  throw new Refusal(response.status, (JSON.parse(text) as { error: string }).error);
}

export async function request<T>(path: string, options: RequestInit = {}): Promise<T> {
  return JSON.parse(await requestText(path, options)) as T;
}
