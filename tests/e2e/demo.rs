//! `demo`.

use std::net::TcpStream;

use crate::prelude::*;

const STORY: [&str; 6] = [
    "clean  action ship-42",
    "unattributed_write",
    "301 updates on public.orders, with 1 declared",
    "status: 'paid' → 'cancelled'",
    "unverifiable  action tidy-up",
    "inside gap publication_changed",
];

fn folder(postgres: &std::path::Path) -> Folder {
    let mut folder = Folder::new();
    let (bin, temporary) = (postgres.display().to_string(), folder.path("").display().to_string());
    folder.set_env("PGWITNESS_POSTGRES_BIN", bin);
    folder.set_env("TMPDIR", temporary);
    folder
}

fn assert_nothing_is_left(folder: &Folder, printed: &str) {
    let port: u16 =
        printed.split("127.0.0.1:").nth(1).unwrap().split('.').next().unwrap().parse().unwrap();
    assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 0);
}

#[test]
fn the_demo_tells_its_story_live_and_cleans_up() {
    let folder = folder(&cluster::postgres_bin(15));
    let printed = folder.ok("demo");
    assert_says(&printed, &STORY);
    assert_nothing_is_left(&folder, &printed);
}

#[test]
fn an_interrupted_demo_cleans_up() {
    let folder = folder(&cluster::postgres_bin(NEWEST));
    let mut demo = folder.spawn("demo");
    demo.wait_for("Started a throwaway Postgres");
    demo.signal(Signal::SIGINT);
    assert_nothing_is_left(&folder, &demo.exits(2));
}

#[test]
fn without_postgres_the_demo_replays_the_same_story_and_says_so() {
    let printed = folder("nowhere".as_ref()).ok("demo");
    assert_says(&printed, &["replays a recording"]);
    assert_says(&printed, &STORY);
}
