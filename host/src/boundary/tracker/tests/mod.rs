//! The tracker alone, on invented looks and commits.

mod host;
mod properties;
mod world;

use serde_json::json;

use self::host::Host;
use self::world::{World, scope};
use super::Comparison;
use crate::boundary::catalog::UnfinishedDdl;
use crate::boundary::history::{CommitId, System};
use crate::evidence::assemble::TablePolicy;
use crate::evidence::record::Record;
use crate::evidence::{Position, Time};

/// Each column as `name`, `name=boundary name` or `name?`, with `*` if it is concealed.
fn columns(policy: &TablePolicy) -> String {
    let mut words = Vec::new();
    for (column, sensitive) in policy.layout.columns.iter().zip(&policy.sensitive) {
        let known_as = column.known_as.as_ref().map(|name| format!("={name}")).unwrap_or_default();
        let marks = [if column.uncertain { "?" } else { "" }, if *sensitive { "*" } else { "" }];
        words.push(format!("{}{known_as}{}", column.name, marks.concat()));
    }
    words.join(" ")
}

fn read_all(host: &mut Host, world: &World) -> Vec<String> {
    host.read_all(world).iter().map(columns).collect()
}

#[test]
fn a_name_that_no_look_saw_is_told_by_its_place() {
    let mut world = World::new(&["id", "total", "ssn"]);
    let mut host = Host::start(&world, scope(&["ssn"]));
    for (from, to) in [("total", "x"), ("ssn", "total"), ("x", "ssn")] {
        world.rename(from, to);
    }
    world.write();
    for (from, to) in [("ssn", "x"), ("total", "ssn"), ("x", "total")] {
        world.rename(from, to);
    }
    assert_eq!(read_all(&mut host, &world), ["id ssn=total* total=ssn*"]);
}

#[test]
fn a_column_beside_a_drop_is_uncertain_only_until_the_stream_passes_the_look() {
    let mut world = World::new(&["id", "ssn"]);
    let mut host = Host::start(&world, scope(&["ssn"]));
    world.drop_column("ssn");
    world.add("note");
    world.write();
    assert_eq!(read_all(&mut host, &world), ["id note?*"]);
    world.write();
    assert_eq!(read_all(&mut host, &world), ["id note"]);
    assert_eq!(host.gaps(), []);
}

#[test]
fn an_unlisted_column_is_concealed_in_what_committed_before_and_no_longer() {
    let mut world = World::new(&["id", "ssn"]);
    let mut host = Host::start(&world, scope(&["ssn"]));
    world.write();
    host.restart(&world, scope(&[]));
    world.write();
    assert_eq!(read_all(&mut host, &world), ["id ssn*", "id ssn"]);
    let weakened =
        |record: &Record| record.concern().is_some_and(|it| it.code == "policy_weakened");
    assert_eq!(host.records.iter().filter(|record| weakened(record)).count(), 1);
}

#[test]
fn a_transaction_whose_own_ddl_is_not_visible_yet_is_not_taken_at_its_word() {
    let mut world = World::new(&["id", "ssn", "note"]);
    let mut host = Host::start(&world, scope(&["ssn"]));
    let mut stale = world.look();
    world.drop_column("id");
    world.rename("ssn", "id");
    let write = world.write();
    stale.wal_before = world.wal_end;
    stale.wal_after = world.wal_end;
    stale.unfinished = vec![UnfinishedDdl { xids: vec![write.xid], ..UnfinishedDdl::default() }];
    host.tracker.begin(write.commit_lsn, Time::default(), write.xid);
    host.look(&stale);
    assert!(!host.tracker.has_looked_past());
    assert_eq!(columns(&host.tracker.describe(write.relation(), None)), "id?* note?*");
}

/// A host whose store holds the catalogs as release 1.0.0 kept them.
fn released_host(world: &World) -> Host {
    let mut host = Host::start(world, scope(&["ssn"]));
    let mut stored: serde_json::Value = serde_json::from_str(&host.saved.1).unwrap();
    let function = &stored["objects"]["begin_action"];
    let column = |attnum, xmin| json!({"attnum": attnum, "xmin": xmin, "default_oid": null});
    let table = |name, filenode, member, columns, sensitive| {
        json!({"name": name, "watched": true, "root": null, "partitioned": false,
               "filenode": filenode, "row_type_xmin": 1, "member": member, "parents": [], "key": [],
               "columns": columns, "sensitive": sensitive})
    };
    let columns = json!({"id": column(1, 100), "ssn": column(2, 101)});
    let fingerprint = json!({
        "publication": [1, 1], "begin_action": function, "begin_action_owner": "deedglass_owner",
        "tables": {
            "20000": table("public.orders", 20000, [1, 1], columns, json!({"2": "ssn"})),
            "20001": table("deedglass.ledger", 20001, [20001, 1], json!({}), json!({})),
        },
        "former": {},
    });
    let (shapes, boundary) = (stored["shapes"].take(), stored["boundary"].take());
    host.saved.1 =
        json!({"fingerprint": fingerprint, "shapes": shapes, "boundary": boundary}).to_string();
    host
}

#[test]
fn a_released_store_follows_a_rename_made_during_the_upgrade_with_no_gap() {
    let mut world = World::new(&["id", "ssn"]);
    let mut host = released_host(&world);
    world.rename("ssn", "x");
    world.write();
    world.rename("x", "tax_id");
    host.restart(&world, scope(&["ssn"]));
    assert_eq!(read_all(&mut host, &world), ["id x=tax_id*"]);
    assert_eq!(host.gaps(), []);
}

#[test]
fn a_released_store_shows_what_was_hidden_during_the_upgrade() {
    let mut world = World::new(&["id", "ssn"]);
    let mut host = released_host(&world);
    world.toggle_publication();
    let hidden = world.write();
    world.toggle_publication();
    host.restart(&world, scope(&["ssn"]));
    assert!(host.gaps()[0].covers(hidden.commit_lsn));
}

fn promoted(world: &World, fork: Position) -> System {
    let mut system = world.system();
    system.origin.timeline = 2;
    system.origin.forks = vec![(1, fork)];
    system
}

#[test]
fn a_look_past_a_fork_vouches_for_nothing_after_it() {
    let mut world = World::new(&["id"]);
    let mut host = Host::start(&world, scope(&[]));
    let (fork, mut ahead) = (world.wal_end, world.look());
    ahead.wal_before = Position::new(fork.bytes() + 10_000);
    ahead.wal_after = ahead.wal_before;
    host.look(&ahead);
    world.toggle_publication();
    let hidden = world.write();
    world.toggle_publication();

    host.tracker.resume(&promoted(&world, fork), &world.look(), &Comparison::default()).unwrap();
    host.look(&world.look());
    assert!(host.gaps()[0].covers(hidden.commit_lsn), "{:?}", host.gaps());
    assert_eq!(host.tracker.cursor().history(), 1);
}

#[test]
fn commits_past_a_fork_are_marked_lost_and_the_stream_goes_back_to_it() {
    let mut world = World::new(&["id"]);
    let mut host = Host::start(&world, scope(&[]));
    let (kept, lost) = (world.write(), world.write());
    host.read_all(&world);
    host.look(&world.look());

    let system = promoted(&world, kept.end);
    assert!(host.tracker.cursor().check_system(&system, false).is_err());
    host.tracker.cursor().check_system(&system, true).unwrap();
    let stored = vec![CommitId { lsn: lost.commit_lsn, xid: lost.xid, at: Time::default() }];
    host.tracker.resume(&system, &world.look(), &Comparison { parted_at: None, stored }).unwrap();
    host.store();
    let [gap] = &host.gaps()[..] else { panic!("{:?}", host.gaps()) };
    assert!(
        gap.code == "commits_lost" && gap.covers(lost.commit_lsn) && !gap.covers(kept.commit_lsn)
    );
    assert_eq!((host.tracker.position(), host.tracker.cursor().history()), (kept.end, 2));
    assert!(host.tracker.cursor().check_system(&world.system(), true).is_err(), "the old primary");
}

#[test]
fn going_back_to_a_server_that_was_left_doubts_all_that_was_read_elsewhere() {
    let mut world = World::new(&["id"]);
    let mut host = Host::start(&world, scope(&[]));
    let [shared, read_elsewhere, last] = [(); 3].map(|()| world.write());
    // The second server's WAL is taken to have commits at the same places as the first's.
    for parted_at in [shared.end, read_elsewhere.end] {
        host.read_all(&world);
        host.look(&world.look());
        let stored = vec![CommitId { lsn: last.commit_lsn, xid: last.xid, at: Time::default() }];
        let comparison = Comparison { parted_at: Some(parted_at), stored };
        host.records.clear();
        host.tracker.resume(&world.system(), &world.look(), &comparison).unwrap();
        host.store();
    }
    let is_covered = |lsn| host.gaps().iter().any(|gap| gap.covers(lsn));
    assert!(is_covered(read_elsewhere.commit_lsn) && !is_covered(shared.commit_lsn));
}

#[test]
fn an_xid_is_widened_across_the_epoch_boundary() {
    let world = World::new(&["id"]);
    let mut host = Host::start(&world, scope(&[]));
    let mut look = world.look();
    look.next_xid = (1 << 32) + 5;
    host.look(&look);
    assert_eq!(host.tracker.widen(u32::MAX), u64::from(u32::MAX));
    assert_eq!(host.tracker.widen(3), (1 << 32) + 3);
}
