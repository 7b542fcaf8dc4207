//! Shows the tables of formats 1 and 2 as today's spaces: to readers, which never migrate, and to
//! the migration.

use std::ops::ControlFlow;

use rusqlite::{Connection, OptionalExtension, Row};

use crate::evidence::chain::Head;
use crate::store::backend::{Keys, Space, VisitValue};
use crate::store::error::Result;
use crate::store::outbox::batch::{AlertBatch, AlertCopy, Deliveries};
use crate::store::values::{self, StoredGap};

pub fn head(db: &Connection) -> Result<Head> {
    let last = "SELECT last_n, last_hash FROM blocks ORDER BY last_n DESC LIMIT 1";
    let last = db.query_row(last, [], |row| Ok(super::snapshot::head_in(row))).optional()?;
    Ok(last.transpose()?.unwrap_or_default())
}

pub fn values(
    db: &Connection,
    space: Space,
    keys: &Keys,
    visit: &mut VisitValue<'_>,
) -> Result<()> {
    let (select, key_in, value_in): (&str, ReadRow, ReadRow) = match space {
        Space::State => ("SELECT key, json FROM state ORDER BY key", text_key, second_column),
        Space::Gaps => ("SELECT id, history, json FROM gaps ORDER BY id", number_key, gap),
        Space::PluginState => (
            "SELECT plugin, value, key FROM plugin_state ORDER BY octet_length(plugin), plugin, key",
            plugin_key,
            second_column,
        ),
        Space::AccountedXids => {
            ("SELECT xid, '' FROM accounted_xids ORDER BY xid", number_key, second_column)
        }
        Space::Outbox => (
            // A copy is needed where the record is pruned, or may be parted from its action.
            "SELECT sink, n, action,
                    CASE WHEN n < (SELECT first_n FROM blocks WHERE last_n >= n ORDER BY last_n LIMIT 1)
                           OR action IS NOT NULL AND record ->> 'commit_lsn' IS NULL
                         THEN record END
             FROM outbox ORDER BY octet_length(sink), sink, n",
            alert_key,
            alert,
        ),
        Space::Sinks => {
            ("SELECT sink, failures, last_error FROM sink_failures ORDER BY sink", text_key, sink)
        }
        Space::Requests | Space::Bases | Space::Log | Space::Spans => return Ok(()),
    };
    let mut select = db.prepare_cached(select)?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let key = key_in(row)?;
        if keys.contains(&key)
            && visit(&key, &values::wrap(space, &key, value_in(row)?))? == ControlFlow::Break(())
        {
            break;
        }
    }
    Ok(())
}

type ReadRow = fn(&Row<'_>) -> Result<Vec<u8>>;

fn text_key(row: &Row<'_>) -> Result<Vec<u8>> {
    Ok(row.get_ref(0)?.as_bytes()?.into())
}

fn number_key(row: &Row<'_>) -> Result<Vec<u8>> {
    Ok(values::number(row.get(0)?))
}

fn plugin_key(row: &Row<'_>) -> Result<Vec<u8>> {
    Ok(values::owned_by(row.get_ref(0)?.as_str()?, row.get_ref(2)?.as_bytes()?))
}

fn alert_key(row: &Row<'_>) -> Result<Vec<u8>> {
    Ok(AlertBatch::key(row.get_ref(0)?.as_str()?, row.get(1)?))
}

fn second_column(row: &Row<'_>) -> Result<Vec<u8>> {
    Ok(row.get_ref(1)?.as_bytes()?.into())
}

fn gap(row: &Row<'_>) -> Result<Vec<u8>> {
    let gap = values::from_json(Space::Gaps, row.get_ref(2)?.as_bytes()?)?;
    Ok(values::to_json(&StoredGap { history: row.get(1)?, gap }))
}

fn alert(row: &Row<'_>) -> Result<Vec<u8>> {
    let n = row.get(1)?;
    let mut batch = AlertBatch::of(vec![n]);
    if let Some(line) = row.get(3)? {
        let action = row.get_ref(2)?.as_bytes_or_null()?;
        let action = action.map(|json| values::from_json(Space::Outbox, json)).transpose()?;
        batch.set_copies(&[AlertCopy { n, line, action }]);
    }
    Ok(batch.encode())
}

fn sink(row: &Row<'_>) -> Result<Vec<u8>> {
    let deliveries =
        Deliveries { through: 0, failures: row.get(1)?, last_error: row.get(2)?, groups: None };
    Ok(values::to_json(&deliveries))
}
