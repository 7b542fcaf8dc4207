//! Drives each screen in Chromium. The tests themselves are in `host/console/tests`.

use crate::prelude::*;
use crate::support::console::npm;

const SHOP_WITH_ALL: Setup = Setup {
    schema: "CREATE TABLE orders (id int PRIMARY KEY, status text, discount numeric, note text);
             CREATE TABLE refunds (id int PRIMARY KEY, memo text, iban text, reason text, extra text);
             CREATE TABLE visits (id int PRIMARY KEY, page text)",
    config: r#"writable_tables = ["orders", "refunds", "visits"]
               [witness]
               watched_tables = ["orders", "refunds", "visits"]
               sensitive_columns = ["refunds.iban"]
               look_interval = "100ms"
               keep_all_changes = true
               max_kept_mib = 8
               [store]
               signing_key = "${SHOP_SIGNING_KEY}""#,
    ..SHOP
};

#[test]
fn every_screen_works_in_chromium() {
    let mut world = World::bare(SHOP_WITH_ALL);
    crate::signing::use_new_key(&mut world, "shop");
    world.init();
    world.install("attribution", "tables = ['orders']");
    world.install("footprint", "required = false");
    world.install(
        "alert",
        "[[settings.rules]]\ntable = 'orders'\noperations = ['update']\ncondition = 'old.note != new.note'\n\
         code = 'note_changed'\nmessage = 'the note is now {new.note}'",
    );
    world.install("row-limit", "");
    world.write("plugins/row-limit.toml", "mode = 'shadow'\n[settings]\nmax_rows = 2");
    let ran = Ran::of(&mut npm(&world, "test")).exits(0);
    assert!(ran.stdout.contains(" passed") && !ran.stdout.contains(" skipped"), "{}", ran.stdout);
}
