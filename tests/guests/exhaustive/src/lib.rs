//! A plugin for the host's tests. It calls every function of the WIT, without the SDK, and reports
//! each answer under the function's name.

#![cfg(target_arch = "wasm32")]

use std::fmt::Debug;

use exports::pgwitness::plugin::hooks::{Description, Guest, Notice};
use pgwitness::plugin::evidence::Transaction;
use pgwitness::plugin::{boundary, host, state};

wit_bindgen::generate!({ path: "../../../wit", world: "plugin" });

struct Exhaustive;

fn report(code: &str, answer: impl Debug) {
    host::report(&host::Finding {
        code: code.into(),
        class: "note".into(),
        severity: "info".into(),
        message: format!("{answer:?}"),
        changes: Vec::new(),
    });
}

fn read_transaction(tx: &Transaction) {
    report("commit-lsn", tx.commit_lsn());
    report("xid", tx.xid());
    report("committed-at", tx.committed_at());
    report("attribution", tx.attribution());
    report("action", tx.action());
    report("flag-names", tx.flag_names());
    report("total", tx.total());
    report("changes-digest", tx.changes_digest());
    report("tables", tx.tables());
    report("messages", tx.messages());
    report("changes", tx.changes(None, 1, 2));
    // A layout id means something only to one instance.
    let packed = tx.packed_tables();
    report("packed-tables", packed.chunks(6).map(|table| &table[1..]).collect::<Vec<_>>());
    for (table, index) in tx.tables().iter().zip(0..) {
        report("counts", tx.counts(table.root.as_ref().unwrap_or(&table.name)));
        report("changed-columns", tx.changed_columns(&table.name));
        report("changes", tx.changes(Some(&table.name), 0, 10));
        report("table-at", tx.table_at(index));
        report("packed-changed-columns", tx.packed_changed_columns(index));
        let page = tx.packed_changes(index, 0);
        report("packed-changes", page.iter().map(|byte| format!("{byte:02x}")).collect::<String>());
    }
}

fn read_boundary() {
    report("publication", boundary::publication());
    report("watched-tables", boundary::watched_tables());
    report("writable-tables", boundary::writable_tables());
    report("sensitive-columns", boundary::sensitive_columns());
    report("tables", boundary::tables());
    report("resolve-table", ["ORDERS", "absent"].map(|name| boundary::resolve_table(name).ok()));
    let column = |name| boundary::resolve_column("public.orders", name).ok();
    report("resolve-column", ["NOTE", "absent"].map(column));
}

/// Keeps a key for each of the last two transactions.
fn use_state(xid: u32) {
    state::set(&format!("xid {xid}"), &xid.to_le_bytes());
    state::set("other", &[]);
    let keys = state::keys("xid ");
    report("keys", &keys);
    report("get", keys.iter().map(|key| state::get(key)).collect::<Vec<_>>());
    if let [oldest, _, _] = &keys[..] {
        state::delete(oldest);
        report("delete", state::get(oldest));
    }
}

impl Guest for Exhaustive {
    fn describe() -> Description {
        Description {
            name: "exhaustive".into(),
            version: "0.1.0".into(),
            summary: "Calls every function.".into(),
            settings: String::new(),
        }
    }

    fn configure(settings: String) -> Result<Option<Vec<String>>, String> {
        host::log("info", &format!("configured with {settings}"));
        Ok(None)
    }

    fn on_transaction(tx: &Transaction) -> Result<(), String> {
        if tx.flag_names().iter().any(|flag| flag.starts_with("truncate:")) {
            host::explain_trap("explain-trap");
            std::process::abort();
        }
        read_transaction(tx);
        use_state(tx.xid());
        Ok(())
    }

    fn on_notice(notice: Notice) -> Result<(), String> {
        report("on-notice", &notice);
        read_boundary();
        Ok(())
    }
}

export!(Exhaustive);
