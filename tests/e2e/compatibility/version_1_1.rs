//! The formats that 1.1.0 added: signed stores with rests and snapshots, in a file and in Postgres;
//! heads and receipts; its WIT; and the DDL log.

use sha2::{Digest, Sha256};

use super::{released, released_text};
use crate::prelude::*;
use crate::support::sql::Sql;
use crate::support::store_server::StoreServer;

const RELEASE: &str = "1.1.0";

fn unpack(folder: &mut Folder) {
    let files = ["export.jsonl.zst", "head.json", "receipt.json", "shop.pub"];
    let plugins = ["looker.wasm.zst", "looker.toml", "rate-limit.wasm.zst", "rate-limit.toml"];
    for name in files.map(String::from).into_iter().chain(plugins.map(|it| format!("plugins/{it}")))
    {
        folder.write(name.trim_end_matches(".zst"), released(RELEASE, &name));
    }
    folder.write("connectors/shop.toml", released(RELEASE, "shop.toml"));
    folder.set_env("SHOP_SIGNING_KEY", released_text(RELEASE, "test-only.key"));
}

/// On a database that the release set up, with no new `init`.
fn assert_opens_whole_and_goes_on(world: &mut World) {
    assert_eq!(world.ok("log --json"), world.read("export.jsonl"));
    assert_eq!(world.json("history orders 29").len(), 1, "it is in a rest");
    let state = world.ok("plugin state rate-limit");
    assert!(
        state.contains("usage/") && world.status()["sinks"][0]["pending"].as_u64() > Some(0),
        "{state}"
    );

    world.db.run(&released_text(RELEASE, "setup.sql"));
    for (role, variable) in [("witness", "SHOP_WITNESS_DSN"), ("agent", "SHOP_AGENT_DSN")] {
        world.db.run(&format!("ALTER ROLE deedglass_{role} PASSWORD 'p'"));
        let dsn = format!("{} user=deedglass_{role} password=p", world.admin_dsn());
        world.set_env(variable, dsn);
    }
    world.halts("system_changed");
    world.ok("rebaseline --yes");
    world.catch_up();
    world.act("later", "INSERT INTO orders VALUES (1)");
    world.catch_up();
    assert_eq!(world.check_line("ddl_log")["status"], "pass");
    assert_eq!(world.last_transaction()["class"], "bound");
    assert_says(&world.read("later/alerts.jsonl"), &["rate-limit"]);
    world.ok("verify --key shop.pub --head head.json");
}

#[test]
fn its_store_in_a_file() {
    let mut world = World::bare(SHOP);
    unpack(&mut world);
    world.write(".pgwitness/shop.db", released(RELEASE, "store.db.zst"));
    assert_opens_whole_and_goes_on(&mut world);
}

#[test]
fn its_store_in_postgres() {
    let mut world = World::bare(SHOP);
    unpack(&mut world);
    let _server = StoreServer::beside(&mut world);
    Sql::connect(&world.env["STORE_DSN"]).unwrap().run(&released_text(RELEASE, "store.sql.zst"));
    let config = world.read("connectors/shop.toml");
    world.write("connectors/shop.toml", config.replace("[store]", "[store]\nurl = '${STORE_DSN}'"));
    assert_opens_whole_and_goes_on(&mut world);
}

#[test]
fn its_receipt_and_export_verify_and_its_plugins_find_the_same() {
    let mut folder = Folder::new();
    unpack(&mut folder);
    for file in ["receipt.json", "export.jsonl"] {
        folder.ok(&format!("verify {file} --key shop.pub --head head.json"));
    }
    let brief = |it: &Value| json!([it["commit_lsn"], it["plugin"], it["code"], it["message"]]);
    let export = json_lines(&folder.read("export.jsonl"));
    let found: Vec<_> = export.iter().filter(|it| it["type"] == "finding").map(brief).collect();
    assert!(found.len() > 3);
    assert_eq!(Vec::from_iter(folder.json("replay export.jsonl").iter().map(brief)), found);
}

#[test]
fn its_wit_is_unchanged() {
    let wit = std::fs::read(repository().join("wit/1.1.0/plugin.wit")).unwrap();
    assert_eq!(hex::encode(Sha256::digest(wit)), released_text(RELEASE, "wit.sha256").trim());
}
