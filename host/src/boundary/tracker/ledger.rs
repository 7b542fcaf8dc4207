//! The transitions that comparing the ledger with the evidence, and trimming it, bring.

use super::{BoundaryTracker, Item, LedgerMark};
use crate::boundary::catalog::Look;
use crate::evidence::Position;
use crate::evidence::attribution::{Action, Attribution, TRIM_PREFIX};
use crate::evidence::conceal::Concealer;
use crate::evidence::name::TableName;
use crate::evidence::record::{Event, Record};
use crate::evidence::transaction::Transaction;
use crate::text;

impl BoundaryTracker {
    /// From where the ledger must be read and compared with the evidence, if there is doubt.
    pub fn ledger_to_compare(&self) -> Option<&LedgerMark> {
        let in_doubt = self.cursor.ledger_in_doubt
            || self.cursor.gaps.all().next().is_some()
            || self.awaits_log();
        self.cursor.ledger_mark.as_ref().filter(|_| in_doubt)
    }

    /// Takes ledger rows, by xid, whose transactions the stream should have brought by now.
    pub fn expect_actions(&mut self, rows: Vec<(u64, Action)>, concealer: &Concealer) {
        let sensitive = self.sensitive_ledger_columns();
        let mut events = Vec::new();
        for (xid, mut action) in rows {
            for (_, value) in action.iter_mut().filter(|(column, _)| sensitive.contains(column)) {
                *value = value.as_ref().map(|text| concealer.digest(text.as_bytes()));
            }
            let id = action.get("action_id").cloned().flatten().unwrap_or_default();
            let detail =
                format!("action {id} is in the ledger, but none of its transaction was seen");
            let mut event = Event::new((self.clock)(), Event::MISSING, detail);
            event.action = Some(action);
            events.push((xid, Record::Event(Box::new(event))));
        }
        self.hand_on_state();
        self.items.push(Item::Actions(events));
        self.due.state = true;
    }

    /// For a transaction that calls itself a trim through that xid: its own 64-bit xid, if all that
    /// it did was delete rows of actions that are accounted for.
    pub fn possible_trim(&self, tx: &Transaction, through: u64) -> Option<u64> {
        let only_deletes = matches!(&tx.tables[..], [it] if it.counts.delete == tx.total);
        let is_harmless =
            tx.class == Attribution::Unattributed && through < self.cursor.ledger_accounted_below();
        let says_no_more = tx.messages.iter().all(|message| message.prefix == TRIM_PREFIX);
        (only_deletes && says_no_more && is_harmless).then(|| self.widen(tx.xid))
    }

    /// Ends the transaction in hand, which was a trim, with an event in its place.
    pub fn commit_trim(&mut self, tx: &Transaction, through: u64, end: Position) {
        let detail = format!(
            "transaction {} trimmed the ledger of its {}, those up to xid {through}",
            tx.xid,
            text::counted(tx.total, "oldest row")
        );
        let mut event = Event::new((self.clock)(), Event::LEDGER_TRIMMED, detail);
        event.lsn = Some(tx.commit_lsn);
        self.record(Record::Event(Box::new(event)));
        self.commit(None, end);
    }

    pub(super) fn sensitive_ledger_columns(&self) -> Vec<String> {
        let ledger = TableName::ledger();
        let mut columns = Vec::new();
        for (oid, state) in self.known.latest_tables().filter(|(_, state)| state.name == ledger) {
            let secrets = self.known.secrets.of_table(oid, &self.known.tables[&oid]);
            let marked = secrets.attnums.iter().filter_map(|attnum| state.column(*attnum));
            columns.extend(marked.map(|column| column.name.clone()));
        }
        columns
    }

    /// Every action that this look saw has arrived, or has been passed to [`Self::expect_actions`].
    pub fn ledger_compared(&mut self, look: &Look) {
        let mark = LedgerMark { snapshot: Some(look.snapshot.clone()), at: look.at };
        if self.cursor.ledger_mark.as_ref().is_none_or(|last| last.snapshot != mark.snapshot) {
            self.cursor.ledger_mark = Some(mark);
            self.items.push(Item::ForgetActionsBelow(look.oldest_running_xid));
            self.due.state = true;
        }
        self.cursor.ledger_in_doubt = false;
        self.cursor.gaps.forget_closed_through(look.wal_after.first_ahead());
    }
}
