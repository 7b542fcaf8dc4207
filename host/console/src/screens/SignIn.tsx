import { skipToken, useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";

import { Refusal } from "../api/client";
import { LINK_FAILURE, signIn } from "../api/session";
import { Page } from "../parts/Page";
import { Failure } from "../parts/States";

function explained(error: Error): Error {
  if (!(error instanceof Refusal)) return error;
  if (error.status === 403) return new Error("that token is only for verdicts, and cannot read the evidence");
  return error.status === 401 ? new Error("that is not one of this server's tokens") : error;
}

export function SignIn({ isLost }: { isLost: boolean }) {
  const [token, setToken] = useState("");
  const signingIn = useMutation({ mutationFn: () => signIn(token.trim()), gcTime: 0 });
  const { data: linkFailure } = useQuery<Error>({ queryKey: LINK_FAILURE, queryFn: skipToken });
  return (
    <main className="door">
      <img src="/console/icon.svg" alt="" width="40" height="40" />
      <Page title="Sign in to pgwitness">
        {isLost && (
          <p className="notice lost" role="alert">
            <strong>The connection is lost.</strong> Trying again…
          </p>
        )}
        <form
          className="fields"
          onSubmit={(event) => {
            event.preventDefault();
            signingIn.mutate();
          }}
        >
          <label className="wide">
            Token
            <input
              type="password"
              autoComplete="current-password"
              autoFocus
              required
              value={token}
              onChange={(event) => setToken(event.target.value)}
            />
          </label>
          <button className="primary">Sign in</button>
        </form>
        {linkFailure && signingIn.isIdle && (
          <Failure lead="The link did not sign in." error={explained(linkFailure)} />
        )}
        {signingIn.error && <Failure lead="Not signed in." error={explained(signingIn.error)} />}
        <p className="quiet">
          <code>PGWITNESS_READ_TOKEN</code> lets you read. <code>PGWITNESS_API_TOKEN</code> also lets you
          acknowledge. The browser keeps a cookie for 12 hours, and never the token.
        </p>
      </Page>
    </main>
  );
}
