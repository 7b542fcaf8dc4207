//! New clusters, copied from one `initdb` for each version.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use super::folder::Ran;
use super::throwaway::Throwaway;

pub const PASSWORD: &str = "admin-password";

pub fn postgres_bin(version: u32) -> PathBuf {
    let variable = format!("PGWITNESS_POSTGRES_{version}");
    std::env::var_os(&variable)
        .unwrap_or_else(|| panic!("{variable} is not set; run the tests with ./dev test"))
        .into()
}

/// With a system identifier of its own.
pub fn initialised(version: u32) -> Throwaway {
    Throwaway::create(&postgres_bin(version), PASSWORD).unwrap()
}

/// All copies of one version share a system identifier.
pub fn copied(version: u32) -> Throwaway {
    let cluster = Throwaway::without_data(&postgres_bin(version)).unwrap();
    copy(&original(version), &cluster.dir().join("data"));
    cluster
}

/// Made again for each run of the tests, since the server's programs may have changed.
fn original(version: u32) -> PathBuf {
    static MADE: Mutex<BTreeMap<u32, PathBuf>> = Mutex::new(BTreeMap::new());
    let make = || {
        let name = format!("{}-cluster-{version}", env!("CARGO_CRATE_NAME"));
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let _ = std::fs::remove_dir_all(&path);
        copy(&initialised(version).dir().join("data"), &path);
        path
    };
    MADE.lock().unwrap_or_else(PoisonError::into_inner).entry(version).or_insert_with(make).clone()
}

fn copy(from: &Path, to: &Path) {
    Ran::of(Command::new("cp").arg("-a").args([from, to])).exits(0);
}
