import { useQuery } from "@tanstack/react-query";
import { createContext, useContext } from "react";

import { Refusal, request } from "./client";
import { OFTEN, queries } from "./queries";
import type { Session } from "./types";

const PATH = "/v1/session";
const PATIENCE = 8000;

/** The key of why a link did not sign in. */
export const LINK_FAILURE = [PATH, "link"];

export const SessionContext = createContext<Session | null>(null);

export function useSession(): Session {
  const session = useContext(SessionContext);
  if (!session) throw new Error("nobody is signed in");
  return session;
}

/** Its data is null if nobody is signed in. It fails while the connection is lost. */
export function useSessionQuery() {
  return useQuery({
    queryKey: [PATH],
    queryFn: readSession,
    refetchInterval: (it) => (it.state.data === null ? false : OFTEN),
  });
}

async function readSession(): Promise<Session | null> {
  try {
    return await request<Session>(PATH, { signal: AbortSignal.timeout(PATIENCE) });
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 401)) throw error;
    forgetEvidence();
    return null;
  }
}

function forgetEvidence(): void {
  queries.removeQueries({ predicate: ({ queryKey }) => queryKey[0] !== PATH });
}

export async function signIn(token: string): Promise<void> {
  if (!/^[\x20-\x7e]+$/.test(token)) throw new Refusal(401, "a token is plain ASCII");
  const headers = { authorization: `Bearer ${token}` };
  queries.setQueryData([PATH], await request<Session>(PATH, { method: "POST", headers }));
  queries.removeQueries({ queryKey: LINK_FAILURE });
}

export async function signOut(session: Session): Promise<void> {
  await request(PATH, { method: "DELETE", headers: csrfHeaders(session) });
  queries.setQueryData([PATH], null);
  forgetEvidence();
}

export function csrfHeaders(session: Session): Record<string, string> {
  return { "x-csrf-token": session.csrf ?? "" };
}
