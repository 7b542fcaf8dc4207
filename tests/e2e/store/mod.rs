//! A store that is damaged, copied, pruned, full or behind.

mod backup;
mod damage;
mod pressure;

use crate::prelude::*;

const STORE: &str = ".pgwitness/shop.db";

/// The store's file, as someone with `sqlite3` would reach it.
pub fn open_file(folder: &Folder) -> rusqlite::Connection {
    rusqlite::Connection::open(folder.path(STORE)).unwrap()
}

fn insert_order(world: &World, id: u32) {
    world.db.run(&format!("INSERT INTO orders VALUES ({id})"));
}

fn server_time(world: &World) -> String {
    world.db.value("SELECT to_json(clock_timestamp()) #>> '{}'")
}

/// 160 kB that compress to half.
fn insert_large_order(world: &World, id: u32) {
    world.db.run(&format!(
        "INSERT INTO orders SELECT {id}, string_agg(md5(random()::text), '') FROM generate_series(1, 5000)"
    ));
}
