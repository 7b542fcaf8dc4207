//! What mirroring asks of the database, and what it must not do to it.

use super::*;

#[test]
fn init_lets_the_witness_read_the_mirrored_tables_and_no_others() {
    let mut world = World::new(STORE);
    let readable = |world: &World| {
        world.db.value(
            "SELECT string_agg(tablename, ' ') FROM pg_tables WHERE schemaname = 'public'
             AND has_table_privilege('deedglass_witness', schemaname || '.' || tablename, 'SELECT')",
        )
    };
    assert_eq!(readable(&world), "orders");
    assert_eq!(world.check_line("mirrored_tables")["status"], "pass");
    world.configure(&CONFIG.replace("= ['orders']", "= ['refunds']"));
    assert_says(world.check_line("mirrored_tables")["fix"].as_str().unwrap(), &["init --apply"]);
    let mut host = world.start_host();
    host.wait_for("permission denied");
    until("status says so", || {
        world.ok("status").contains("lookups in public.refunds are unknown")
    });
    world.init();
    host.wait_for("mirrored 0 rows of public.refunds");
    host.stop();
    assert_eq!(readable(&world), "refunds");

    world.db.run("ALTER TABLE refunds ENABLE ROW LEVEL SECURITY");
    assert_says(world.check_line("mirrored_tables")["fix"].as_str().unwrap(), &["BYPASSRLS"]);
    world.ok("uninstall --apply");
    assert_eq!(
        world.db.value("SELECT count(*) FROM pg_roles WHERE rolname LIKE 'deedglass%'"),
        "0"
    );
}

#[test]
fn a_table_whose_rows_have_no_sure_key_is_refused() {
    let schema = "CREATE TABLE bare (id int); CREATE TABLE late (id int PRIMARY KEY DEFERRABLE);
                  CREATE TABLE secret (id int PRIMARY KEY);
                  CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child () INHERITS (parent)";
    let world = World::bare(Setup { schema, ..STORE });
    let tables = "['bare', 'late', 'secret', 'parent']";
    world.configure(&format!("[witness]\nwatched_tables = {tables}\nmirrored_tables = {tables}\nsensitive_columns = ['secret.id']"));
    assert_says(
        &world.fails(2, "init --apply"),
        &["no primary key", "deferrable", "sensitive column", "inheritance children"],
    );
    world.configure("[witness]\nwatched_tables = ['bare']\nmirrored_tables = ['late']");
    assert_says(&world.fails(2, "init"), &["shop.toml:4", "mirrored but not watched"]);
}

#[test]
fn a_snapshot_blocks_no_writer_and_gives_way_to_ddl() {
    let mut world = World::bare(STORE);
    world.db.run(
        "INSERT INTO orders SELECT n, n, NULL, repeat('x', 100) FROM generate_series(3, 200000) n",
    );
    world.init();
    let mut host = world.spawn("run");
    let is_copying = "SELECT count(*) FROM pg_stat_progress_copy WHERE tuples_processed > 0";
    until("it is under way", || world.db.value(is_copying) == "1");
    host.signal(Signal::SIGSTOP);
    world.db.run("UPDATE orders SET total = 8 WHERE id = 1");
    let migrator = world.session();
    let migration = std::thread::spawn(move || migrator.run("BEGIN; LOCK orders; COMMIT"));
    until("it waits", || world.db.lock_waiters() == 1);
    host.signal(Signal::SIGCONT);
    migration.join().unwrap();
    host.wait_for("gave way to a session that waited");
    host.wait_for("mirrored 200000 rows");
    host.stop();
}

#[test]
fn a_snapshot_reads_another_encoding_as_the_stream_does() {
    let database = "ENCODING 'LATIN1' LC_COLLATE 'C' LC_CTYPE 'C' TEMPLATE template0";
    assert_eq!(order(&store(Setup { database, ..STORE }))["note"], "a\t\\N\né");
}
