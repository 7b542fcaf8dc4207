//! Each reason to halt, with its way out. The tracker gives a halt its time.

use crate::evidence::Time;
use crate::evidence::record::Halt;

const REBASELINE: &str =
    "run `pgwitness rebaseline`, which records what was missed as a gap, and start the host again";

fn halt(code: &str, detail: String, way_out: String) -> Halt {
    Halt { at: Time::default(), code: code.into(), detail, way_out }
}

pub fn publication_invalid(detail: String, fix: &str) -> Halt {
    let way_out = format!("{fix}, then start the host again; `pgwitness check` lists every fix");
    halt("publication_invalid", detail, way_out)
}

pub fn publication_missing(detail: String) -> Halt {
    let way_out = format!(
        "Run `pgwitness init --apply` to create it. If the host halts again, the stream cannot pass \
         the time without it: {REBASELINE}"
    );
    halt("publication_missing", detail, way_out)
}

/// It is not recorded: the store is where it would go.
pub fn store_damaged(damage: &str) -> Halt {
    let way_out = "Restore the store from a backup, or move it aside to start a new one; the host \
                   then records what it can no longer read from the slot as a gap";
    halt("store_damaged", format!("the store is damaged: {damage}"), way_out.into())
}

pub fn slot_missing(slot: &str) -> Halt {
    let detail =
        format!("the replication slot {slot} is gone, and with it every change not yet stored");
    halt("slot_missing", detail, format!("Find out who dropped it, then {REBASELINE}"))
}

/// `reason` is the server's, which it gives from Postgres 17.
pub fn slot_invalidated(slot: &str, reason: Option<&str>) -> Halt {
    let (cause, advice) = match reason {
        Some("idle_timeout") => (
            "because it was idle for longer than idle_replication_slot_timeout",
            "Consider a longer idle_replication_slot_timeout",
        ),
        Some("wal_removed") | None => {
            ("and removed WAL that it needed", "Consider a larger max_slot_wal_keep_size")
        }
        Some(_) => ("for the reason in pg_replication_slots", "Mend that"),
    };
    let detail = format!("the server invalidated the replication slot {slot} {cause}");
    halt("slot_invalidated", detail, format!("{advice}, then {REBASELINE}"))
}

pub fn slot_conflict(slot: &str, problem: &str) -> Halt {
    let way_out =
        format!("If it is another program's, name another in witness.slot. Then {REBASELINE}");
    halt("slot_conflict", format!("the replication slot {slot} {problem}"), way_out)
}

pub fn system_changed(detail: String) -> Halt {
    let way_out = format!(
        "Point witness_dsn back at the original database or, to follow this one, {REBASELINE}"
    );
    halt("system_changed", detail, way_out)
}

pub fn ledger_function_changed(detail: String) -> Halt {
    let way_out = "Find out who changed it, run `pgwitness init --apply` to restore it, and start the host again";
    halt("ledger_function_changed", detail, way_out.into())
}

pub fn malformed_evidence(detail: String) -> Halt {
    let way_out = format!("Start the host again; if it halts at the same place, {REBASELINE}");
    halt("malformed_evidence", detail, way_out)
}
