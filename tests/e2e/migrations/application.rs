//! A month of an application's ordinary changes, with the real tools, under steady agent writes.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

const CONFIG: &str = "service_roles = ['migrator']
    writable_tables = ['shop_order', 'visits']
    [witness]
    watched_tables = ['shop_order', 'visits']
    look_interval = '200ms'
    ddl_log = true
    maintenance_roles = ['migrator']
    [[sinks]]
    kind = 'file'
    path = 'alerts.jsonl'";

const SCHEMA: &str =
    "CREATE ROLE migrator LOGIN PASSWORD 'migrator'; ALTER DATABASE shop OWNER TO migrator";

fn tool(variable: &str) -> String {
    std::env::var(variable)
        .unwrap_or_else(|_| panic!("{variable} is not set; run the tests with ./dev test"))
}

fn migrate(world: &World, to: &str) {
    let mut django = world.postgres_tool(&tool("PGWITNESS_DJANGO_PYTHON"));
    django.args(["-B", "-m", "django", "migrate", "--settings", "settings", "shop", to]);
    django.env("PYTHONPATH", repository().join("tests/django"));
    let printed =
        Ran::of(django.env("PGUSER", "migrator").env("PGPASSWORD", "migrator")).exits(0).stdout;
    assert_says(&printed, &[&format!("Applying shop.{to}")]);
}

/// Daily partitions, the oldest of them full and past their retention. The extension's script is
/// run as plain SQL, which spares installing it into the server's own folders.
fn partition_visits(world: &World, migrator: &Sql) {
    let script = std::fs::read_to_string(tool("PGWITNESS_PARTMAN")).unwrap();
    let lines = script.lines().filter(|line| !line.contains("pg_extension_config_dump"));
    let script = lines.collect::<Vec<_>>().join("\n").replace("@extschema@", "partman");
    world.db.run(&format!("SET ROLE migrator; CREATE SCHEMA partman; {script}; RESET ROLE"));
    migrator.run(
        "CREATE TABLE visits (id bigserial, at timestamptz, PRIMARY KEY (id, at)) PARTITION BY RANGE (at);
         SELECT partman.create_parent('public.visits', 'at', 'native', 'daily', p_premake := 1,
                                      p_start_partition := (now() - interval '6 days')::date::text);
         INSERT INTO visits (at) SELECT now() - days * interval '1 day' FROM generate_series(0, 6) days",
    );
}

fn install_policies(world: &World) {
    world.install("attribution", "tables = ['shop_order']");
    world.install("column-guard", "rules = [{ table = 'shop_order', immutable = ['total'] }]");
    world.install("append-only", "tables = ['visits']");
    world.install("writable-watched", "");
    world.install("row-limit", "max_rows = 100");
    world.install("footprint", "ignore_columns = ['updated_at']");
    for plugin in ["row-limit", "footprint"] {
        let file = format!("plugins/{plugin}.toml");
        world.write(&file, format!("except_roles = ['migrator']\n{}", world.read(&file)));
    }
}

/// Returns how many actions it made.
fn write_steadily(agent: &Sql, is_done: &AtomicBool) -> usize {
    let footprint = json!({"v": 1, "changes": [
        {"table": "shop_order", "operation": "update", "rows": 1, "columns": ["status"]},
        {"table": "visits", "operation": "insert", "rows": 1}]});
    let mut count = 0;
    while !is_done.load(Ordering::Relaxed) {
        count += 1;
        agent.run(&format!(
            "{}; SELECT pg_logical_emit_message(true, 'pgwitness.footprint', '{footprint}');
             UPDATE shop_order SET status = 'step {count}', updated_at = now() WHERE id = {count} % 100 + 1;
             INSERT INTO visits (at) VALUES (now())",
            begin_action(&format!("steady-{count}"))
        ));
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    count
}

fn month_of_changes(world: &World, migrator: &Sql) {
    for migration in ["0002", "0003", "0004", "0005"] {
        migrate(world, migration);
    }
    world.configure(&CONFIG.replace("'visits']", "'visits', 'shop_coupon']"));
    world.ok("init --apply");
    migrator.run(
        "UPDATE partman.part_config SET premake = 4, retention = '3 days', retention_keep_table = false;
         SELECT partman.run_maintenance()",
    );
    world.db.run("VACUUM FULL");
    migrator.run(&format!(
        "{}; UPDATE shop_order SET priority = 1 WHERE id > 100",
        begin_action("backfill")
    ));
    migrator.run("INSERT INTO visits (at) VALUES (now() + interval '3 days')");
}

#[test]
fn a_month_of_migrations_pages_nobody_and_taints_nothing() {
    for (version, is_live) in [(NEWEST, true), (15, false)] {
        let mut world = World::bare(Setup { version, schema: SCHEMA, config: CONFIG, ..SHOP });
        let migrator = Sql::connect(&world.dsn_of("migrator")).unwrap();
        migrate(&world, "0001");
        migrator.run("INSERT INTO shop_order (total, quantity, status) SELECT 1, 1, 'new' FROM generate_series(1, 50100)");
        partition_visits(&world, &migrator);
        world.init();
        install_policies(&world);
        world.catch_up();

        let partitions = || {
            migrator.run("SELECT inhrelid FROM pg_inherits WHERE inhparent = 'visits'::regclass")
        };
        let (before, host, is_done) =
            (partitions(), is_live.then(|| world.start_host()), AtomicBool::new(false));
        let actions = std::thread::scope(|scope| {
            let (agent, is_done) = (world.agent(), &is_done);
            let writer = scope.spawn(move || write_steadily(&agent, is_done));
            let changed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                month_of_changes(&world, &migrator)
            }));
            is_done.store(true, Ordering::Relaxed);
            changed.and(writer.join()).unwrap()
        });
        let after = partitions();
        assert!(
            before.iter().any(|it| !after.contains(it))
                && after.iter().any(|it| !before.contains(it))
        );
        if let Some(host) = host {
            world.settle();
            host.stop();
        }
        world.catch_up();

        let alerts = json_lines(&world.read("alerts.jsonl"));
        assert_eq!(
            alerts.iter().filter(|it| it["severity"] != "info").collect::<Vec<_>>(),
            [&Value::Null; 0]
        );
        let codes: std::collections::BTreeSet<_> = each(&alerts, "code").into_iter().collect();
        assert_eq!(
            Vec::from_iter(codes),
            ["partitions_changed", "publication_changed", "schema_changed", "table_rewritten"]
        );
        let transactions = world.transactions();
        assert_eq!(each(&transactions, "verdict"), vec!["clean"; actions + 2]);
        assert!(actions > 50 && transactions.iter().any(|tx| tx["total"] == 50_000));

        // The rule on `total` has followed it, through a restart too.
        world.act("theft", "UPDATE shop_order SET amount = 0 WHERE id = 1");
        world.catch_up();
        assert_eq!(world.json("findings --plugin column-guard").len(), 1);
    }
}
