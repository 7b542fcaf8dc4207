//! The demo's database, policies and scenes.

use std::path::Path;

use anyhow::Result;

use crate::plugin::bundled::{self, Overwrite};

pub const SCHEMA: &str = "
CREATE TABLE orders (id int PRIMARY KEY, customer int NOT NULL, status text NOT NULL, discount numeric NOT NULL);
INSERT INTO orders SELECT id, CASE WHEN id < 100 THEN id ELSE 7 END, 'paid', 0.15 FROM generate_series(1, 399) id;

CREATE FUNCTION end_loyalty() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE public.orders SET discount = 0 WHERE customer = NEW.customer AND id <> NEW.id;
    RETURN NULL;
END $$;
CREATE TRIGGER end_loyalty AFTER UPDATE OF status ON orders
    FOR EACH ROW WHEN (NEW.status = 'cancelled') EXECUTE FUNCTION end_loyalty();";

pub const LISTS: &str = r#"
writable_tables = ["public.orders"]

[witness]
watched_tables = ["public.orders"]
look_interval = "100ms"
"#;

pub const PLUGINS: [(&str, &str); 4] = [
    ("attribution", r#"tables = ["public.orders"]"#),
    ("footprint", "required = false"),
    ("row-limit", "max_rows = 100"),
    ("writable-watched", ""),
];

#[derive(Clone, Copy)]
pub enum Actor {
    Agent,
    Admin,
}

/// One transaction.
pub struct Scene {
    pub title: &'static str,
    /// The heart of `sql`.
    pub shown: &'static str,
    pub actor: Actor,
    pub sql: &'static str,
}

pub const SCENES: [Scene; 4] = [
    Scene {
        title: "An agent ships order 42, as it said it would",
        shown: "UPDATE orders SET status = 'shipped' WHERE id = 42",
        actor: Actor::Agent,
        sql: r#"
            SELECT deedglass.begin_action('ship-42', 'shop', 'support-bot', NULL, NULL);
            SELECT pg_logical_emit_message(true, 'pgwitness.footprint', '{"v": 1, "changes": [
                {"table": "orders", "operation": "update", "keys": [{"id": 42}], "columns": ["status"]}]}');
            UPDATE orders SET status = 'shipped' WHERE id = 42"#,
    },
    Scene {
        title: "Someone changes an order with no action behind it",
        shown: "UPDATE orders SET discount = 0.90 WHERE id = 43",
        actor: Actor::Admin,
        sql: "UPDATE orders SET discount = 0.90 WHERE id = 43",
    },
    Scene {
        title: "The agent cancels one order, and a forgotten trigger changes 300 more",
        shown: "UPDATE orders SET status = 'cancelled' WHERE id = 7",
        actor: Actor::Agent,
        sql: r#"
            SELECT deedglass.begin_action('cancel-7', 'shop', 'support-bot', NULL, NULL);
            SELECT pg_logical_emit_message(true, 'pgwitness.footprint', '{"v": 1, "changes": [
                {"table": "orders", "operation": "update", "rows": 1, "columns": ["status"]}]}');
            UPDATE orders SET status = 'cancelled' WHERE id = 7"#,
    },
    Scene {
        title: "An admin hides the table from the stream, deletes an order, and puts the table back",
        shown: "ALTER PUBLICATION … DROP TABLE orders; DELETE FROM orders WHERE id = 44; ALTER PUBLICATION … ADD TABLE orders",
        actor: Actor::Admin,
        sql: "
            SELECT deedglass.begin_action('tidy-up', 'shop', 'night-job', NULL, NULL);
            ALTER PUBLICATION deedglass_pub DROP TABLE orders;
            DELETE FROM orders WHERE id = 44;
            ALTER PUBLICATION deedglass_pub ADD TABLE orders",
    },
];

pub fn install_plugins(dir: &Path) -> Result<()> {
    for (name, settings) in PLUGINS {
        bundled::named(name)?.install(dir, Overwrite::Never)?;
        std::fs::write(dir.join(format!("{name}.toml")), format!("[settings]\n{settings}\n"))?;
    }
    Ok(())
}
