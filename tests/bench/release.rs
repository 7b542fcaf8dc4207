//! The first release's binary as a peer, built from this repository's history.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::folder::Ran;
use crate::support::repository;

pub const COMMIT: &str = "c46a5c4";

pub fn binary() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(COMMIT);
    let binary = folder.join("target/release/pgwitness");
    if !binary.exists() {
        eprintln!("Building {COMMIT} in {}, which takes several minutes", folder.display());
        std::fs::create_dir_all(&folder).unwrap();
        let archive = folder.join("source.tar");
        let mut git = Command::new("git");
        Ran::of(git.current_dir(repository()).args(["archive", COMMIT, "-o"]).arg(&archive))
            .exits(0);
        Ran::of(Command::new("tar").current_dir(&folder).arg("-xf").arg(&archive)).exits(0);
        let build = ["build", "--release", "--locked", "--target-dir", "target"];
        Ran::of(Command::new("cargo").current_dir(&folder).args(build)).exits(0);
    }
    binary
}
