//! End-to-end tests: the built binary, real Postgres servers and real components.

/// Makes a test of each function for each supported version of Postgres.
macro_rules! on_every_version {
    ($($test:ident),+ $(,)?) => {
        on_every_version!(@module pg15 15 $($test)+);
        on_every_version!(@module pg16 16 $($test)+);
        on_every_version!(@module pg17 17 $($test)+);
        on_every_version!(@module pg18 18 $($test)+);
    };
    (@module $module:ident $version:literal $($test:ident)+) => {
        mod $module {
            $(#[test] fn $test() { super::$test($version) })+
        }
    };
}

mod acknowledging;
mod adoption;
mod alerts;
mod api;
mod applications;
mod authoring;
mod boundary;
mod chain;
mod chaos;
mod check;
mod compatibility;
mod connections;
mod console;
mod crashes;
mod demo;
mod deployment;
mod door;
mod every_change;
mod evidence;
mod failover;
mod finding;
mod incident;
mod init;
mod input;
mod languages;
mod layering;
mod lookups;
mod migrations;
mod model;
mod nats;
mod policy_loop;
mod reload;
mod replay;
mod sandbox;
mod search;
mod sharing;
mod signing;
mod store;
#[path = "../support/mod.rs"]
mod support;
mod tokens;
mod undo;
mod waiting;

mod prelude {
    pub use crate::support::folder::Ran;
    pub use crate::support::world::{NEWEST, SHOP, begin_action};
    pub use crate::support::*;
}
