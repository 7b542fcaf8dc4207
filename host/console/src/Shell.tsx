// What surrounds every screen: the navigation, and the word that the connection is lost.

import { useMutation } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { Link, useLocation } from "wouter";

import { signOut, useSession } from "./api/session";
import { time } from "./logic/words";
import { Crash } from "./parts/Crash";
import { ThemeChoice } from "./parts/ThemeChoice";
import { place, type Screen } from "./places";

const TABS: [Screen, string][] = [
  ["activity", "Activity"],
  ["row", "Row"],
  ["findings", "Findings"],
  ["boundary", "Boundary"],
  ["plugins", "Plugins"],
];

interface Props {
  /** Undefined on the overview. */
  connector?: string;
  screen: string;
  lostSince?: number;
  children: ReactNode;
}

export function Shell({ connector, screen, lostSince, children }: Props) {
  const session = useSession();
  const [path, navigate] = useLocation();
  const [chosen, choose] = useState(connector ?? session.connectors[0] ?? "");
  if (connector !== undefined && connector !== chosen) choose(connector);
  const current = screen === "transaction" ? "activity" : screen;
  const leaving = useMutation({ mutationFn: () => signOut(session) });
  const switchTo = (name: string) => {
    choose(name);
    const tab = TABS.find(([tab]) => tab === current);
    if (tab) navigate(place(name, tab[0]));
  };
  return (
    <>
      <a className="skip" href="#content">
        Skip to the content
      </a>
      <header className="top">
        <div className="brand">
          <img src="/console/icon.svg" alt="" width="24" height="24" />
          pgwitness
        </div>
        <nav aria-label="Screens">
          <Link href="/" aria-current={screen === "" ? "page" : undefined}>
            Overview
          </Link>
          {TABS.map(([tab, label]) => (
            <Link key={tab} href={place(chosen, tab)} aria-current={tab === current ? "page" : undefined}>
              {label}
            </Link>
          ))}
        </nav>
        <div className="tools">
          {session.connectors.length > 1 && (
            <select aria-label="Connector" value={chosen} onChange={(event) => switchTo(event.target.value)}>
              {session.connectors.map((name) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          )}
          {!session.may_write && <span className="tag">read only</span>}
          <ThemeChoice />
          <button onClick={() => leaving.mutate()}>Sign out</button>
        </div>
      </header>
      <main id="content" tabIndex={-1}>
        {lostSince !== undefined && (
          <p className="notice lost" role="alert">
            <strong>The connection is lost.</strong> What you see is from{" "}
            {time(new Date(lostSince).toISOString())} UTC, and may be out of date. Trying again…
          </p>
        )}
        {leaving.isError && (
          <p className="notice failure" role="alert">
            You are still signed in: {leaving.error.message}.
          </p>
        )}
        <Crash key={path}>{children}</Crash>
      </main>
    </>
  );
}
