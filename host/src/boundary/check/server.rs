//! Checks of the server, the connection and the slot.

use super::{Line, Remarks, Subject, Transport};
use crate::boundary::halts;
use crate::boundary::service::Service;
use crate::boundary::setup::Setup;

/// The first minor releases that do not lose changes around concurrent publication DDL.
const FIXED_RELEASES: [u32; 3] = [150_013, 160_009, 170_005];

fn release(version: u32) -> String {
    format!("{}.{}", version / 10_000, version % 10_000)
}

pub fn connection(subject: &Subject<'_>) -> Line {
    let mut remarks = Remarks::default();
    if subject.setup.in_recovery {
        remarks.fail("the server is a standby", "Point witness_dsn at the primary");
    }
    if let (Some(cursor), Ok(system)) = (subject.cursor, &subject.system)
        && let Err(halt) = cursor.check_system(system, subject.slot.is_some())
    {
        remarks.fail(halt.detail, halt.way_out);
    }
    remarks.line(
        "connection",
        format!("connected to {} as {}", subject.setup.database, subject.setup.user),
    )
}

pub fn version(setup: &Setup) -> Line {
    let mut remarks = Remarks::default();
    let same_major = |fixed: &u32| fixed / 10_000 == setup.version / 10_000;
    if let Some(fixed) =
        FIXED_RELEASES.into_iter().find(same_major).filter(|fixed| setup.version < *fixed)
    {
        remarks.warn(
            format!(
                "Postgres {} can lose changes around concurrent publication DDL",
                release(setup.version)
            ),
            format!("Upgrade to {} or later", release(fixed)),
        );
    }
    let service = setup.around.service;
    let place = if service.is_managed() { format!(" on {service}") } else { String::new() };
    remarks.line("version", format!("Postgres {}{place}", release(setup.version)))
}

pub fn wal_level(setup: &Setup) -> Line {
    let mut remarks = Remarks::default();
    if setup.wal_level != "logical" {
        remarks.fail(
            format!("wal_level is {}", setup.wal_level),
            setup.around.service.how_to_decode(),
        );
    }
    remarks.line("wal_level", "logical")
}

pub fn slot_capacity(Subject { setup, slot, .. }: &Subject<'_>) -> Line {
    let mut remarks = Remarks::default();
    let there = setup.around.service.where_to_set();
    if slot.is_none() && setup.used_slots >= setup.max_slots {
        let fix = format!(
            "Drop an unused slot, or raise max_replication_slots{there} and restart the server"
        );
        remarks.fail(format!("all {} replication slots are taken", setup.max_slots), fix);
    }
    if slot.is_none_or(|slot| slot.active_pid.is_none()) && setup.used_senders >= setup.max_senders
    {
        remarks.fail(
            format!("all {} WAL senders are busy", setup.max_senders),
            format!("Raise max_wal_senders{there} and restart the server"),
        );
    }
    remarks.line(
        "slot_capacity",
        format!("{} of {} replication slots in use", setup.used_slots, setup.max_slots),
    )
}

pub fn wal_keep_cap(setup: &Setup) -> Line {
    let mut remarks = Remarks::default();
    let (service, there) = (setup.around.service, setup.around.service.where_to_set());
    if service == Service::Neon {
        remarks.warn(
            "Neon removes a slot that has been idle for about 40 hours, and keeps its compute awake while one is read",
            "Keep the host running",
        );
    } else if setup.wal_keep_cap.is_none() {
        remarks.warn(
            "while the witness is down, its slot holds WAL without limit and can fill the server's disk",
            format!("Set max_slot_wal_keep_size{there} to what the disk can spare; past it the witness halts and the server goes on"),
        );
    }
    if let Some(timeout) = &setup.around.idle_slot_timeout {
        remarks.warn(
            format!("idle_replication_slot_timeout is {timeout}, so a host that is down for longer loses its slot"),
            format!("Set idle_replication_slot_timeout{there} above the longest outage that you want to survive"),
        );
    }
    remarks.line(
        "wal_keep_cap",
        format!(
            "a slot holds at most {} of WAL",
            setup.wal_keep_cap.as_deref().unwrap_or_default()
        ),
    )
}

pub fn slot(&Subject { slot, slot_name, cursor, .. }: &Subject<'_>) -> Line {
    let mut remarks = Remarks::default();
    let position = cursor.and_then(|cursor| cursor.position());
    let halt = match slot {
        None if position.is_some() => Some(halts::slot_missing(slot_name)),
        None => {
            remarks.note(format!(
                "{slot_name} does not exist yet; the first `pgwitness run` creates it"
            ));
            None
        }
        Some(slot) if slot.invalidated => {
            Some(halts::slot_invalidated(slot_name, slot.invalidation_reason.as_deref()))
        }
        Some(slot) => {
            if slot.active_pid.is_none() && position.is_some() && slot.confirmed > position {
                remarks.warn(
                    format!("{slot_name} is ahead of the store"),
                    "Find out what else reads it; the next run records a gap",
                );
            }
            slot.conflict().map(|problem| halts::slot_conflict(slot_name, problem))
        }
    };
    if let Some(halt) = halt {
        remarks.fail(halt.detail, halt.way_out);
    }
    let state = if slot.is_some_and(|slot| slot.active_pid.is_some()) { "in use" } else { "idle" };
    remarks.line("slot", format!("{slot_name} exists and is {state}"))
}

pub fn tls(transport: Transport) -> Line {
    let mut remarks = Remarks::default();
    let fix = "Add sslmode=verify-full and sslrootcert to witness_dsn";
    match transport {
        Transport::Local => {
            remarks.note("not encrypted, but the connection does not leave this machine")
        }
        Transport::Plain => remarks.warn("every watched row crosses the network unencrypted", fix),
        Transport::UnverifiedTls => {
            remarks.warn("encrypted, but the server's name is not verified", fix)
        }
        Transport::VerifiedTls => {}
    }
    remarks.line("tls", "encrypted, and the server's certificate and name are verified")
}
