//! What goes on in the demo's shop while its console is open.

use std::time::Duration;

use anyhow::Result;

use crate::source::Database;

const PAUSE: Duration = Duration::from_millis(1200);
/// Past the ids of the story's orders.
const FIRST_ID: u64 = 1000;

/// Until it is dropped.
pub async fn run(agent: &Database, admin: &Database) -> Result<()> {
    for id in FIRST_ID.. {
        let (place, ship) = (format!("place-{id}"), format!("ship-{id}"));
        let insert = format!("INSERT INTO orders VALUES ({id}, {id}, 'paid', 0.15)");
        act(agent, &place, "checkout-bot", r#""operation": "insert", "rows": 1"#, &insert).await?;
        let declared =
            format!(r#""operation": "update", "keys": [{{"id": {id}}}], "columns": ["status"]"#);
        // Now and then it changes more than it said.
        let also = if id % 7 == 3 { ", discount = 0.5" } else { "" };
        let update = format!("UPDATE orders SET status = 'shipped'{also} WHERE id = {id}");
        act(agent, &ship, "support-bot", &declared, &update).await?;
        if id % 11 == 5 {
            admin.execute(&format!("UPDATE orders SET discount = 0 WHERE id = {id}")).await?;
        }
    }
    Ok(())
}

async fn act(agent: &Database, id: &str, by: &str, declared: &str, sql: &str) -> Result<()> {
    tokio::time::sleep(PAUSE).await;
    let footprint = format!(r#"{{"v": 1, "changes": [{{"table": "orders", {declared}}}]}}"#);
    let action = format!(
        "SELECT deedglass.begin_action('{id}', 'shop', '{by}', NULL, NULL);
         SELECT pg_logical_emit_message(true, 'pgwitness.footprint', '{footprint}');
         {sql}"
    );
    Ok(agent.execute(&action).await?)
}
