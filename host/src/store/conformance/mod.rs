//! What every backend must do. A new one implements [`Subject`], and joins the list at the end.

mod contract;
mod failing;
mod writing;

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::Arc;

use tempfile::TempDir;

use super::backend::Backend;
use super::postgres::{Postgres, SharedDatabase};
use super::sqlite::{self, Sqlite};
use crate::source::throwaway::Throwaway;

/// One new, empty store.
pub trait Subject: Default {
    /// As another process would.
    fn connect(&self) -> Box<dyn Backend>;

    /// Takes the lease from its holder, who is not told.
    fn depose(&self);
}

struct SqliteFile {
    path: PathBuf,
    _folder: TempDir,
}

impl Default for SqliteFile {
    fn default() -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("main.db");
        std::fs::write(&path, "").unwrap();
        Self { path, _folder: folder }
    }
}

impl Subject for SqliteFile {
    fn connect(&self) -> Box<dyn Backend> {
        Box::new(Sqlite::open(&self.path).unwrap())
    }

    fn depose(&self) {
        let files = sqlite::files_of(&self.path);
        let lock = files.iter().find(|file| file.extension().is_some_and(|it| it == "lock"));
        std::fs::remove_file(lock.unwrap()).unwrap();
    }
}

struct PostgresDatabase {
    dsn: String,
}

thread_local! {
    /// One for each test, with a count of its databases.
    static SERVER: (Throwaway, Cell<u32>) = {
        let bin = std::env::var("PGWITNESS_POSTGRES_18").expect("run the tests with ./dev test");
        let mut server = Throwaway::create(bin.as_ref(), "password").unwrap();
        server.start(&[]).unwrap();
        (server, Cell::new(0))
    };
}

fn run_sql(dsn: &str, sql: &str) {
    let run = async {
        let (client, connection) = tokio_postgres::connect(dsn, tokio_postgres::NoTls).await?;
        tokio::spawn(connection);
        Ok(client.batch_execute(sql).await?)
    };
    crate::witness::block_on(run).unwrap();
}

impl Default for PostgresDatabase {
    fn default() -> Self {
        let (port, number) =
            SERVER.with(|(server, count)| (server.port, count.replace(count.get() + 1)));
        let login = format!("host=127.0.0.1 port={port} user=postgres password=password");
        run_sql(&login, &format!("CREATE DATABASE store_{number}"));
        Self { dsn: format!("{login} dbname=store_{number}") }
    }
}

impl PostgresDatabase {
    fn as_another_process(&self) -> Arc<SharedDatabase> {
        SharedDatabase::new(&self.dsn).unwrap()
    }
}

impl Subject for PostgresDatabase {
    fn connect(&self) -> Box<dyn Backend> {
        Box::new(Postgres::open(self.as_another_process(), "main", None))
    }

    fn depose(&self) {
        run_sql(&self.dsn, "UPDATE pgwitness_store.stores SET term = 0");
    }
}

macro_rules! conforms {
    ($backend:ident: $subject:ident) => {
        conforms! { $backend: $subject:
            contract::a_new_store_is_empty
            contract::a_commit_is_read_back_by_another_connection
            contract::values_come_in_the_order_of_their_keys_and_stay_in_their_space
            contract::long_keys_and_long_lists_keep_their_order
            contract::a_commit_removes_before_it_adds
            contract::a_snapshot_does_not_change_and_holds_no_commit_up
            contract::a_commit_needs_the_head_that_it_expects
            contract::a_commit_sent_again_is_stored_once
            contract::a_commit_that_fails_midway_leaves_nothing
            contract::the_lease_has_one_holder_and_a_commit_needs_it
            contract::a_deposed_writer_stores_nothing
            contract::a_post_needs_no_lease_and_moves_no_head
            contract::the_next_holder_is_told_the_last_head_that_was_signed
            contract::a_backup_is_a_store_of_the_same_commit
            contract::a_copy_that_was_cut_short_is_no_store_and_is_made_again
            writing::failures_and_lost_replies_lose_nothing_and_repeat_nothing
            writing::a_writer_that_dies_in_doubt_leaves_a_whole_commit_or_none
            writing::a_prune_survives_failures_and_lost_replies
            writing::no_log_is_signed_two_ways_through_failures_and_deaths
        }
    };
    ($backend:ident: $subject:ident: $($module:ident::$test:ident)+) => {
        mod $backend {
            $(#[test] fn $test() { super::$module::$test::<super::$subject>() })+
        }
    };
}

conforms!(sqlite_file: SqliteFile);
conforms!(postgres_database: PostgresDatabase);
