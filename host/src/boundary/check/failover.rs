//! Whether the witness would survive a failover now.

use super::{Line, Remarks};
use crate::boundary::failover::{self, Node};
use crate::boundary::setup::Slot;

pub struct Cluster<'a> {
    /// `witness.failover`.
    pub is_wanted: bool,
    pub has_failover_slots: bool,
    pub slot_name: &'a str,
    pub primary: Member,
    /// The DSN's other servers, or why each does not answer.
    pub others: Vec<Result<Member, String>>,
}

pub struct Member {
    pub node: Node,
    pub slot: Option<Slot>,
}

pub fn line(cluster: &Cluster<'_>) -> Line {
    let (mut remarks, primary) = (Remarks::default(), &cluster.primary.node);
    let others = || cluster.others.iter().flatten();
    for rival in others().filter(|it| it.node.is_rival_of(primary)) {
        remarks.fail(failover::second_primary(&rival.node.place), "Shut the old primary down");
    }
    let is_standby =
        |it: &&Member| it.node.timeline.is_none() && it.node.system_id == primary.system_id;
    let standbys: Vec<_> = others().filter(is_standby).collect();
    if !cluster.is_wanted {
        remarks.note("witness.failover is off, so a failover is survived only if something else keeps the slot on the standbys");
    } else if !cluster.has_failover_slots {
        remarks.fail(failover::NEEDS_17, failover::BEFORE_17);
    } else {
        judge_primary(cluster, &mut remarks);
        for error in cluster.others.iter().filter_map(|it| it.as_ref().err()) {
            remarks.warn(
                format!("a failover there cannot be judged: {error}"),
                "Start that server, or take it out of witness_dsn",
            );
        }
        if standbys.is_empty() {
            remarks.warn(
                "witness_dsn reaches no standby, so whether a failover would be survived is unknown",
                "List every server in witness_dsn",
            );
        }
        standbys.iter().for_each(|standby| judge_standby(cluster, standby, &mut remarks));
    }
    let places = crate::text::first_few(standbys.iter().map(|it| &it.node.place), ", ");
    remarks.line("failover", format!("a failover to {places} would be survived now"))
}

fn judge_primary(Cluster { primary, slot_name, .. }: &Cluster<'_>, remarks: &mut Remarks) {
    if !primary.slot.as_ref().is_some_and(|slot| slot.is_failover) {
        remarks.warn(
            format!("a failover would not be survived yet, as {slot_name} is not a failover slot"),
            "Start `pgwitness run`, which makes it one",
        );
    }
    if primary.node.awaited_slots.is_empty() {
        remarks.fail(
            "synchronized_standby_slots is empty, so the witness can read commits that a failover then loses",
            "Name each standby's physical slot in the primary's synchronized_standby_slots",
        );
    }
    for name in &primary.node.awaited_slots {
        if primary.node.physical_slots.get(name) != Some(&true) {
            remarks.fail(
                format!("synchronized_standby_slots names {name}, which no standby is using, so the stream stands still"),
                "Start that standby, or take its slot out of the setting",
            );
        }
    }
}

fn judge_standby(cluster: &Cluster<'_>, Member { node, slot }: &Member, remarks: &mut Remarks) {
    let (place, slot_name, primary) = (&node.place, cluster.slot_name, &cluster.primary);
    let mut lacks = |problem: &str, fix: &str| {
        remarks.fail(format!("a failover to {place} would not be survived: {problem}"), fix);
    };
    let settings = [
        (node.syncs_slots, "sync_replication_slots = on"),
        (node.gives_feedback, "hot_standby_feedback = on"),
        (node.wal_level == "logical", "wal_level = logical"),
        (!node.primary_slot.is_empty(), "a primary_slot_name"),
    ];
    let missing: Vec<_> = settings.iter().filter(|(is_set, _)| !is_set).map(|it| it.1).collect();
    if !missing.is_empty() {
        return lacks(&format!("it lacks {}", missing.join(", ")), "Set that on the standby");
    }
    let awaited = &primary.node.awaited_slots;
    if !awaited.is_empty() && !awaited.contains(&node.primary_slot) {
        lacks(
            &format!("the stream does not wait for its slot {}", node.primary_slot),
            "Name each standby's physical slot in the primary's synchronized_standby_slots",
        );
    }
    match slot {
        _ if !primary.slot.as_ref().is_some_and(|slot| slot.is_failover) => {}
        None => lacks(
            &format!("it has no copy of {slot_name}"),
            "Put a dbname in the standby's primary_conninfo, then give it half a minute",
        ),
        Some(slot) if !slot.is_synced => {
            lacks(
                &format!("its {slot_name} is its own, not a copy"),
                "Drop that slot on the standby",
            );
        }
        Some(slot) if slot.invalidated || slot.temporary => lacks(
            &format!("its copy of {slot_name} is not ready"),
            "Keep the host running until the standby has copied the slot for good",
        ),
        Some(_) => {}
    }
    if let Some(name) = node.awaited_slots.iter().find(|it| !node.physical_slots.contains_key(*it))
    {
        remarks.warn(
            format!("once {place} is promoted, the stream would wait for the slot {name}, which it lacks"),
            "Clear the standby's synchronized_standby_slots, or have the promotion do so",
        );
    }
}
