//! A signed note that tells the store that was last signed from a copy of it.
//!
//! It names the head, the cluster, its timeline, and the transaction that wrote the note's own row.
//! A dump that is restored has another transaction, and a promoted standby another timeline.

use serde::{Deserialize, Serialize};

use super::connection::Connection;
use crate::evidence::chain::Head;
use crate::evidence::signed::{Keyring, SigningKey};

const TITLE: &str = "pgwitness shared mark 1";

#[derive(PartialEq, Serialize, Deserialize)]
struct Mark {
    head: Head,
    system_id: String,
    timeline: Option<String>,
    xid: String,
}

fn mark(connection: &Connection, head: Head, xid: &str) -> Mark {
    let (system_id, timeline) = (connection.system_id.clone(), connection.timeline.clone());
    Mark { head, system_id, timeline, xid: xid.into() }
}

/// For the transaction `xid` to write.
pub fn note(connection: &Connection, xid: &str, head: Head, key: &SigningKey) -> String {
    key.sign_json(TITLE, &mark(connection, head, xid))
}

pub fn read(connection: &Connection, store: &str, keys: &Keyring) -> Option<Head> {
    const NOTE: &str =
        "SELECT note, marks.xmin::text FROM marks JOIN stores ON id = store WHERE name = $1";
    let row = connection.rows(NOTE, &[&store]).ok()?.pop()?;
    let found: Mark = keys.open_json(TITLE, row.try_get(0).ok()?).ok()?;
    (found == mark(connection, found.head, row.try_get(1).ok()?)).then_some(found.head)
}
