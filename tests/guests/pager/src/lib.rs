//! A plugin for the host's tests. It pages through every change in both of the ways that version
//! 1.0.0 of the WIT has, without the SDK, and reports the count and the sum of `seq` by each.

#![cfg(target_arch = "wasm32")]

use exports::pgwitness::plugin::hooks::{Description, Guest, Notice};
use pgwitness::plugin::evidence::Transaction;
use pgwitness::plugin::host;

wit_bindgen::generate!({ path: "../../../wit/plugin.wit", world: "plugin" });

const PAGE_LIMIT: u32 = 1000;
/// Where a packed change holds its `seq`.
const SEQ_AT: usize = 8;

struct Pager;

#[derive(Default)]
struct Tally {
    count: u64,
    seq_sum: u64,
}

impl Tally {
    fn add(&mut self, seq: u64) {
        self.count += 1;
        self.seq_sum += seq;
    }
}

fn tally_changes(tx: &Transaction) -> Tally {
    let mut tally = Tally::default();
    let mut after_seq = 0;
    loop {
        let page = tx.changes(None, after_seq, PAGE_LIMIT);
        let Some(last) = page.last() else { return tally };
        after_seq = last.seq;
        page.iter().for_each(|change| tally.add(change.seq));
    }
}

fn tally_packed_changes(tx: &Transaction) -> Option<Tally> {
    let mut tally = Tally::default();
    for index in 0..tx.tables().len() as u32 {
        let mut skip = 0;
        loop {
            let page = tx.packed_changes(index, skip);
            if page.is_empty() {
                break;
            }
            let mut unread = &page[..];
            while !unread.is_empty() {
                let size = u32::from_le_bytes(*unread.first_chunk()?);
                let (change, rest) = unread.split_at_checked(size as usize)?;
                tally.add(u64::from_le_bytes(*change.get(SEQ_AT..)?.first_chunk()?));
                skip += 1;
                unread = rest;
            }
        }
    }
    Some(tally)
}

impl Guest for Pager {
    fn describe() -> Description {
        Description {
            name: "pager".into(),
            version: "0.1.0".into(),
            summary: "Pages through every change.".into(),
            settings: String::new(),
        }
    }

    fn configure(_: String) -> Result<Option<Vec<String>>, String> {
        Ok(None)
    }

    fn on_transaction(tx: &Transaction) -> Result<(), String> {
        let plain = tally_changes(tx);
        let packed = tally_packed_changes(tx).ok_or("a page held part of a change")?;
        host::report(&host::Finding {
            code: "paged".into(),
            class: "note".into(),
            severity: "info".into(),
            message: format!(
                "{} {} {} {}",
                plain.count, plain.seq_sum, packed.count, packed.seq_sum
            ),
            changes: Vec::new(),
        });
        Ok(())
    }

    fn on_notice(_: Notice) -> Result<(), String> {
        Ok(())
    }
}

export!(Pager);
