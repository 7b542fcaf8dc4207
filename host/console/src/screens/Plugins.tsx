import { Link } from "wouter";

import { route } from "../api/client";
import { useCodes, usePages, useStatus } from "../api/queries";
import type { Code, Finding, Plugin, Status } from "../api/types";
import { own } from "../logic/names";
import { duration, number } from "../logic/words";
import { Badge, ClassBadge } from "../parts/Badges";
import { Message } from "../parts/Concerns";
import { Card, Facts, Page, Table } from "../parts/Page";
import { Empty, Failure, Loaded, Older } from "../parts/States";
import { LongText, Name, Text, Time } from "../parts/Text";
import { place, transactionPlace } from "../places";

export function Plugins({ connector }: { connector: string }) {
  const codes = useCodes(connector);
  return (
    <Page title="Plugins">
      <Loaded what="the plugins" asked={useStatus(connector)}>
        {(status) => (
          <>
            {Object.entries(status.plugin_problems).map(([name, problem]) => (
              <Failure key={name} lead={`The plugin ${name} did not load.`} error={new Error(problem)} />
            ))}
            {status.plugins.length === 0 && (
              <Empty>
                No plugin is in force, so no policy is checked. <code>pgwitness plugin list</code> names those
                that are built in.
              </Empty>
            )}
            {status.plugins.map((plugin) => (
              <Card key={plugin.plugin} title={<Text>{plugin.plugin}</Text>} aside={<Mode of={plugin} />}>
                <Standing plugin={plugin} work={own(status.plugin_work, plugin.plugin)} />
                <Loaded what="its findings" asked={codes}>
                  {({ items }) => (
                    <Found
                      connector={connector}
                      plugin={plugin}
                      codes={items.filter((it) => it.plugin === plugin.plugin)}
                    />
                  )}
                </Loaded>
              </Card>
            ))}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Mode({ of: { suspended, mode } }: { of: Plugin }) {
  if (suspended) return <Badge look="unverifiable">suspended</Badge>;
  return <span className="tag">{mode === "shadow" ? "shadow mode: it decides no verdict" : "enforced"}</span>;
}

function Standing({ plugin, work }: { plugin: Plugin; work?: Status["plugin_work"][string] }) {
  const settings = Object.entries(plugin.settings ?? {});
  const roles = (list?: string[]) => (list?.length ? <Name>{list.join(", ")}</Name> : undefined);
  return (
    <>
      {plugin.suspended && (
        <p className="notice doubt" role="note">
          It checks nothing while it is suspended: <Text>{plugin.suspended}</Text>
        </p>
      )}
      <Facts
        facts={[
          ["Version", <Text>{plugin.version}</Text>],
          ["Checked since it loaded", work ? number(work.transactions) : "only its host knows"],
          ["Time for each", work?.transactions ? duration(work.seconds / work.transactions) : undefined],
          ["Time in all", work && duration(work.seconds)],
          ["Failures", work && number(work.failures)],
          ["Only the roles", roles(plugin.only_roles)],
          ["Except the roles", roles(plugin.except_roles)],
        ]}
      />
      <h3>Settings</h3>
      {settings.length === 0 ? (
        <p className="quiet">{plugin.settings ? "Its defaults." : "They were not recorded."}</p>
      ) : (
        <dl className="cells">
          {settings.map(([name, value]) => (
            <div key={name}>
              <dt>
                <Name>{name}</Name>
              </dt>
              <dd>
                <LongText>{inWords(value)}</LongText>
              </dd>
            </div>
          ))}
        </dl>
      )}
    </>
  );
}

/** A list of rules goes one rule to a line. */
function inWords(setting: unknown): string {
  const spaced = (value: unknown) => JSON.stringify(value, null, 1).replace(/\n */g, " ");
  const isRules = Array.isArray(setting) && typeof setting[0] === "object";
  return isRules ? setting.map(spaced).join("\n") : spaced(setting);
}

function Found({ connector, plugin, codes }: { connector: string; plugin: Plugin; codes: Code[] }) {
  const cells = (code: Code) => [
    <Link href={place(connector, "activity", { plugin: code.plugin, code: code.code })}>
      <Name>{code.code}</Name>
    </Link>,
    code.shadow ? (
      <span className="tag">would be a {code.shadow.class}</span>
    ) : (
      <ClassBadge of={code.class} />
    ),
    number(code.count),
    !code.shadow && number(code.open),
  ];
  return (
    <>
      <h3>Findings</h3>
      {codes.length === 0 ? (
        <p className="quiet">None.</p>
      ) : (
        <Table
          columns={["Code", "Class", "Found", "Open"]}
          widths={["auto", "25%", "15%", "15%"]}
          rows={codes.map((code, key) => ({ key, cells: cells(code) }))}
        />
      )}
      {plugin.mode === "shadow" && codes.some(({ shadow }) => shadow) && (
        <WouldHaveFlagged connector={connector} plugin={plugin.plugin} />
      )}
    </>
  );
}

function WouldHaveFlagged({ connector, plugin }: { connector: string; plugin: string }) {
  const list = usePages<Finding>(route(connector, "findings"), { plugin, class: "note", limit: 5 });
  return (
    <>
      <h3>What it would have flagged</h3>
      <Loaded what="them" asked={list}>
        {({ items }) => (
          <ul className="items">
            {items
              .filter(({ shadow }) => shadow)
              .map((finding) => (
                <li key={finding.n}>
                  <Message finding={finding} />
                  <div className="line">
                    <span className="quiet">
                      <Time at={finding.at} /> UTC
                    </span>
                    {finding.commit_lsn && (
                      <Link href={transactionPlace(connector, finding.n)}>
                        Transaction {finding.commit_lsn}
                      </Link>
                    )}
                  </div>
                </li>
              ))}
          </ul>
        )}
      </Loaded>
      <Older list={list} />
    </>
  );
}
