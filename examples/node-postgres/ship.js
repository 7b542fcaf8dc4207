// Ships an order as an action, with node-postgres: node ship.js ORDER_ID

import { randomUUID } from "node:crypto";
import process from "node:process";

import pg from "pg";

// The PG* variables name the server and the login.
const pool = new pg.Pool({ allowExitOnIdle: true });

/**
 * @param {string} agentId
 * @param {object[]} changes The footprint.
 * @param {(client: pg.PoolClient) => Promise<unknown>} work
 */
async function action(agentId, changes, work) {
  const actionId = randomUUID();
  // One client throughout: `pool.query` could run each statement on another connection.
  const client = await pool.connect();
  try {
    await client.query("BEGIN");
    await client.query(
      `SELECT deedglass.begin_action($1, NULL, $2, NULL, NULL),
              pg_logical_emit_message(true, 'pgwitness.footprint', $3::text)`,
      [actionId, agentId, JSON.stringify({ v: 1, changes })],
    );
    await work(client);
    await client.query("COMMIT");
  } catch (error) {
    await client.query("ROLLBACK");
    throw error;
  } finally {
    client.release();
  }
  await requireClean(actionId);
}

/**
 * PGWITNESS_URL is like http://127.0.0.1:9464/v1/connectors/shop.
 * @param {string} actionId
 */
async function requireClean(actionId) {
  const { PGWITNESS_URL, PGWITNESS_VERDICT_TOKEN } = process.env;
  const response = await fetch(`${PGWITNESS_URL}/actions/${encodeURIComponent(actionId)}?wait=5s`, {
    headers: { authorization: `Bearer ${PGWITNESS_VERDICT_TOKEN}` },
  });
  if (!response.ok) throw new Error(`no verdict on ${actionId}: ${await response.text()}`);
  const answer = /** @type {{state: string, findings: {code: string}[]}} */ (await response.json());
  if (answer.state !== "clean") {
    const codes = answer.findings.map((finding) => finding.code);
    throw new Error(`action ${actionId} is ${answer.state}: ${codes}`);
  }
}

const id = Number(process.argv[2]);
const change = { table: "public.orders", operation: "update", keys: [{ id }], columns: ["status"] };
await action("shipping-bot", [change], (client) =>
  client.query("UPDATE orders SET status = 'shipped' WHERE id = $1", [id]),
);
