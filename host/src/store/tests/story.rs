//! A seeded run of records, with the cursor that a host would save beside them.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::boundary::tracker::{Cursor, KnownCatalog};
use crate::evidence::decode::Decoder;
use crate::evidence::record::Record;
use crate::evidence::signed::{Keyring, SigningKey};
use crate::evidence::verify::Verified;
use crate::evidence::{Lsn, Time};
use crate::store::filter::Filter;
use crate::store::{Cutoff, Group, Scan, Store, Update, Writer, key, verify};

/// Every finding is an alert for it.
pub const SINK: &str = "pager";

#[derive(Clone)]
pub struct Story {
    random: fastrand::Rng,
    /// Also the time, in seconds.
    lsn: u64,
    checkpointed: u64,
    gaps: u64,
    pub records: u64,
    /// Its rows are all short, and its transactions are actions.
    is_brisk: bool,
}

pub fn record(json: Value) -> Record {
    Decoder::default().decode(&json.to_string()).unwrap()
}

impl Story {
    pub fn new(seed: u64) -> Self {
        Self {
            random: fastrand::Rng::with_seed(seed),
            lsn: 0,
            checkpointed: 0,
            gaps: 0,
            records: 0,
            is_brisk: false,
        }
    }

    /// For a test that needs many records.
    pub fn brisk(seed: u64) -> Self {
        Self { is_brisk: true, ..Self::new(seed) }
    }

    pub fn now(&self) -> Time {
        Time::from_unix_micros(self.lsn as i64 * 1_000_000)
    }

    pub fn cursor(&self) -> Cursor {
        let cursor = json!({
            "last_commit": Lsn(self.lsn),
            "checkpointed": Lsn(self.checkpointed),
            "gaps": {"tracked": [], "opened": self.gaps},
        });
        serde_json::from_value(cursor).unwrap()
    }

    /// Commits this many updates, one by one.
    pub fn write(&mut self, writer: &mut Writer, updates: usize) {
        for _ in 0..updates {
            writer.add(self.next_update().pack("main"));
            writer.commit().unwrap();
        }
    }

    /// Some are large enough for a block of their own, and the rest fill one now and then.
    pub fn next_update(&mut self) -> Update {
        let mut update = Update::default();
        if self.records == 0 {
            update.records.push(Record::Boundary(Arc::default()));
            update.set(key::CATALOG, &KnownCatalog::default());
        }
        let note_bytes = *self.random.choice(&[10, 10, 9000, 9000, 60_000]).unwrap();
        let (note_bytes, most) = if self.is_brisk { (1, 40) } else { (note_bytes, 5) };
        for _ in 0..self.random.usize(1..most) {
            self.add_transaction(&mut update, note_bytes);
        }
        let (at, here) = (self.now(), Lsn(self.lsn));
        if self.random.u8(..4) == 0 {
            self.gaps += 1;
            update.records.push(record(json!({
                "type": "gap", "id": self.gaps, "at": at, "code": "boundary_changed",
                "from_lsn": Lsn(self.lsn - 1), "to_lsn": here,
            })));
        }
        self.checkpointed = self.lsn;
        update
            .records
            .push(record(json!({"type": "checkpoint", "at": at, "complete_through": here})));
        update.set(key::CURSOR, &self.cursor());
        self.records += update.records.len() as u64;
        update
    }

    fn add_transaction(&mut self, update: &mut Update, note_bytes: usize) {
        self.lsn += 1;
        let (at, here) = (self.now(), Lsn(self.lsn));
        let note = self.random.alphanumeric().to_string().repeat(note_bytes);
        update.records.push(record(json!({
            "type": "transaction", "commit_lsn": here, "committed_at": at,
            "action": self.is_brisk.then(|| json!({"action_id": format!("a{}", self.lsn)})),
            "tables": {"t": {"key": ["id"], "columns": [{"name": "id"}, {"name": "note"}]}},
            "changes": [{"op": "I", "table": "t", "new": {"id": self.lsn, "note": note}}],
        })));
        if self.lsn.is_multiple_of(3) {
            update.records.push(record(json!({
                "type": "finding", "at": at, "plugin": "p", "code": "c", "class": "violation",
                "severity": "error", "message": "no", "commit_lsn": here,
            })));
            update.alert(SINK);
        }
    }
}

pub fn everything_before(time: Time) -> Cutoff {
    Cutoff { before: time, now: Time::now() }
}

pub fn groups(store: &Store, filter: &Filter) -> crate::store::error::Result<Vec<Group>> {
    let mut scan = Scan::new(store, filter, 0)?;
    std::iter::from_fn(|| scan.next().transpose()).collect()
}

/// As an export has them.
pub fn try_lines(store: &Store) -> crate::store::error::Result<Vec<String>> {
    let mut lines = Vec::new();
    for group in groups(store, &Filter::default())? {
        lines.push(group.exported_line());
        lines.extend(group.findings.iter().map(|finding| finding.line()));
    }
    Ok(lines)
}

pub fn lines(store: &Store) -> Vec<String> {
    try_lines(store).unwrap()
}

#[track_caller]
pub fn assert_verifies(store: &Store) -> Verified {
    let verified = verify(store, Default::default()).unwrap();
    assert!(verified.fault.is_none(), "{:?}", verified.fault);
    verified
}

pub fn key_named(name: &str) -> SigningKey {
    let seed = crate::evidence::sha256::Sha256::of(&[name.as_bytes()]);
    SigningKey::parse(&SigningKey::text_of(name, seed).unwrap()).unwrap()
}

pub fn keyring(key: &SigningKey) -> Keyring {
    Keyring(vec![key.verifier().clone()])
}
