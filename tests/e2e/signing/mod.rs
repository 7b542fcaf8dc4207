//! Signed heads, receipts, and `verify --key`.

mod heads;
mod logs;
mod receipts;
mod tampering;

use crate::prelude::*;

const SIGNS: &str = "[store]\nsigning_key = '${SHOP_SIGNING_KEY}'";

/// Writes NAME.key and NAME.pub, and makes that the key in the environment.
pub fn use_new_key(folder: &mut Folder, name: &str) {
    folder
        .write(&format!("{name}.pub"), folder.ok(&format!("keygen {name}.example -o {name}.key")));
    folder.set_env("SHOP_SIGNING_KEY", folder.read(&format!("{name}.key")));
}

/// `more` goes on from under `[store]`.
pub fn sign(world: &World, more: &str) {
    world.configure(&format!("{}\nkeep_all_changes = true\n{SIGNS}\n{more}", SHOP.config));
}

/// Signed from its first record, with the key `shop`.
pub fn signed_shop(more: &str) -> World {
    let mut world = World::bare(SHOP);
    use_new_key(&mut world, "shop");
    sign(&world, more);
    world.init();
    world.catch_up();
    world
}

/// The base64 at the end of the signing key.
pub fn secret_of(folder: &Folder) -> &str {
    folder.env["SHOP_SIGNING_KEY"].trim().splitn(5, '+').last().unwrap()
}

fn signed_head(world: &World) -> Value {
    world.status()["signed_head"].take()
}

/// Saves it as the file, too.
fn save_head(world: &World, file: &str) -> Value {
    world.write(file, world.ok("status --json"));
    json_lines(&world.read(file)).remove(0)["signed_head"].take()
}

/// Those that start a log or change its key.
fn log_events(folder: &Folder) -> Vec<Value> {
    folder.json("log").into_iter().filter(|record| record["log"].is_object()).collect()
}

fn leaves(folder: &Folder) -> Vec<Value> {
    folder.json("log").iter().filter_map(|record| record.get("hash")).cloned().collect()
}

fn receipt(folder: &Folder, arguments: &str) -> Value {
    serde_json::from_str(&folder.ok(&format!("receipt {arguments}"))).unwrap()
}

/// Asks Go's `sumdb/note` and `sumdb/tlog`. `tests/tlog/main.go` has the fields.
pub fn ask_go(folder: &Folder, mut question: Value) -> Ran {
    let program = std::env::var("PGWITNESS_TLOG_CHECK").expect("run the tests with ./dev test");
    question["key"] = folder.read("shop.pub").trim().into();
    folder.write("question.json", question.to_string());
    let input = std::fs::File::open(folder.path("question.json")).unwrap();
    Ran::of(folder.program(program).stdin(input))
}
