import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";

import { queries } from "./api/queries";
import { LINK_FAILURE, signIn } from "./api/session";
import { App } from "./App";
import { applyTheme, savedTheme } from "./parts/ThemeChoice";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/parts.css";
import "./styles/screens.css";

/** A link from `demo --console` or `serve FILE` ends in a token, which must not stay in the history. */
async function followLink(): Promise<void> {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  history.replaceState(null, "", location.pathname + location.search);
  await signIn(token).catch((error: unknown) => queries.setQueryData(LINK_FAILURE, error));
}

applyTheme(savedTheme());
addEventListener("hashchange", () => void followLink());
await followLink();
createRoot(document.getElementById("root")!).render(
  <StrictMode>
    <QueryClientProvider client={queries}>
      <Router base="/console">
        <App />
      </Router>
    </QueryClientProvider>
  </StrictMode>,
);
