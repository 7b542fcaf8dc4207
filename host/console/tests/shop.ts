// A real host on a real Postgres. tests/e2e/console/browser.rs sets both up, and names them in the environment.

import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set; run these with ./dev test console::`);
  return value;
}

export const MARKUP = `<img src=x onerror="alert(1)"><script>alert(2)</script>`;

export function inFolder(name: string): string {
  return join(setting("SHOP_FOLDER"), name);
}

export function pgwitness(...words: string[]): string {
  return execFileSync(setting("SHOP_PGWITNESS"), words, {
    cwd: inFolder("."),
    encoding: "utf8",
    stdio: "pipe",
    maxBuffer: 1 << 28,
  });
}

export function sql(text: string, dsn = "PGWITNESS_ADMIN_DSN"): string {
  return execFileSync(setting("SHOP_PSQL"), ["-XAtq", "-vON_ERROR_STOP=1", setting(dsn)], {
    input: text,
    encoding: "utf8",
    stdio: "pipe",
  }).trim();
}

export function act(id: string, agent: string, statements: string, declared?: object[]): void {
  const footprint = JSON.stringify({ v: 1, changes: declared });
  sql(
    `BEGIN; SELECT deedglass.begin_action($$${id}$$, 'shop', $$${agent}$$, NULL, NULL);
     ${declared ? `SELECT pg_logical_emit_message(true, 'pgwitness.footprint', $$${footprint}$$);` : ""}
     ${statements}; COMMIT`,
    "SHOP_AGENT_DSN",
  );
}

/** Its verdict, once that has settled. */
export function verdictOf(action: string): string {
  try {
    pgwitness("wait", action, "--timeout", "120s");
  } catch {
    // It exits 1 for any verdict but `clean`.
  }
  return (JSON.parse(pgwitness("show", action, "--json")) as { verdict: string }).verdict;
}

/** A command of pgwitness that serves HTTP. */
export class Server {
  origin = "";
  /** What it printed for people to follow. */
  link = "";
  private process?: ChildProcess;

  constructor(
    private words: string[],
    private environment: NodeJS.ProcessEnv = {},
  ) {}

  /** On the same port as before, if it has run. */
  async start(): Promise<this> {
    const address = this.origin ? new URL(this.origin).host : "127.0.0.1:0";
    const options = { cwd: inFolder("."), env: { ...process.env, ...this.environment } };
    const child = spawn(setting("SHOP_PGWITNESS"), [...this.words, "--listen", address], options);
    this.process = child;
    let printed = "";
    this.link = await new Promise((resolve, reject) => {
      const read = (bytes: Buffer) => {
        printed += bytes.toString();
        const link = /console is at (\S+)\n/.exec(printed)?.[1];
        if (link && (this.words[0] !== "run" || printed.includes("streaming from"))) resolve(link);
      };
      child.stdout.on("data", read);
      child.stderr.on("data", read);
      child.on("exit", () => reject(new Error(`it ended:\n${printed}`)));
    });
    this.origin = new URL(this.link).origin;
    return this;
  }

  async stop(): Promise<void> {
    if (this.process?.exitCode !== null) return;
    this.process.kill("SIGTERM");
    await once(this.process, "exit");
  }
}

export function editConfig(from: string, to: string): void {
  const file = inFolder("connectors/shop.toml");
  writeFileSync(file, readFileSync(file, "utf8").replace(from, to));
}

/** One of everything that the screens show. A worker that is started anew finds it there. */
export async function tellStory(): Promise<void> {
  if (sql("SELECT count(*) FROM deedglass.ledger") !== "0") return;
  const status = { table: "orders", operation: "update", columns: ["status"] };
  act(
    "import",
    "importer",
    `INSERT INTO orders SELECT g, 'paid', 0.15, 'order ' || g FROM generate_series(1, 50000) g`,
  );
  act("ship-42", "support-bot", "UPDATE orders SET status = 'shipped' WHERE id = 42", [
    { ...status, keys: [{ id: 42 }] },
  ]);
  act(
    "cancel-7",
    "support-bot",
    `UPDATE orders SET status = 'cancelled' WHERE id = 7; UPDATE orders SET discount = 0 WHERE id IN (8, 9)`,
    [{ ...status, keys: [{ id: 7 }] }],
  );
  act(
    "values",
    "refund-bot",
    `INSERT INTO refunds VALUES (1, NULL, 'DE89370400440532013000', '', 'NULL'),
       (2, $$${MARKUP}$$, NULL, repeat('long ', 100), E'a\\u202eb'), (3, repeat('x', 1100000), NULL, NULL, NULL)`,
  );
  act(
    "too-many",
    "importer",
    "INSERT INTO visits SELECT g, repeat('v', 2000) FROM generate_series(50000, 59000) g",
  );
  act(MARKUP, MARKUP, `UPDATE orders SET note = $$${MARKUP}$$ WHERE id = 42`);
  verdictOf(MARKUP);

  sql(`BEGIN; SELECT deedglass.begin_action('tidy-up', 'shop', 'night-job', NULL, NULL);
       ALTER PUBLICATION deedglass_pub DROP TABLE orders; DELETE FROM orders WHERE id = 44;
       ALTER PUBLICATION deedglass_pub ADD TABLE orders; COMMIT`);
  verdictOf("tidy-up");
  while (pgwitness("status", "--json").includes(`"to_lsn":null`))
    await new Promise((wake) => setTimeout(wake, 100));
  sql("ALTER TABLE orders ADD COLUMN carrier text; CREATE TABLE coupons (id int)");
  sql("UPDATE orders SET discount = 0.90 WHERE id = 43");
  act("deliver-42", "support-bot", "UPDATE orders SET status = 'delivered' WHERE id = 42", [
    { ...status, rows: 1 },
  ]);
  verdictOf("deliver-42");
}
