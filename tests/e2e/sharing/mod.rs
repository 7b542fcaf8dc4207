//! Stores in Postgres, and the hosts that share them.

mod chaos;
mod commands;
mod copying;
mod placement;
mod takeover;

use crate::prelude::*;
use crate::signing::use_new_key;
use crate::support::store_server::{SHARED, StoreServer};

const SIGNED: &str = "signing_key = '${SHOP_SIGNING_KEY}'";

/// `witness` goes on from under `[witness]`, and `store` from under `[store]`.
fn configure(world: &World, witness: &str, store: &str) {
    world.configure(&format!("{}\n{witness}\n{SHARED}\n{store}", SHOP.config));
}

/// With its baseline taken, and the key `shop` at hand.
fn shared_shop(witness: &str, store: &str) -> (World, StoreServer) {
    let mut world = World::bare(SHOP);
    let server = StoreServer::beside(&mut world);
    use_new_key(&mut world, "shop");
    configure(&world, witness, store);
    world.init();
    world.catch_up();
    (world, server)
}

fn order(world: &World, id: u32) {
    world.act(&format!("order-{id}"), &format!("INSERT INTO orders VALUES ({id}, 'new')"));
}

#[track_caller]
fn assert_ends_clean(world: &World, id: u32) {
    world.ok(&format!("wait order-{id} --timeout 100s"));
}

fn events(world: &World, code: &str) -> Vec<Value> {
    world.records("event").into_iter().filter(|event| event["code"] == code).collect()
}

/// The export's records, without what is derived on reading.
pub fn hashes(world: &Folder) -> Vec<Value> {
    world.json("log").iter().filter_map(|record| record.get("hash")).cloned().collect()
}
