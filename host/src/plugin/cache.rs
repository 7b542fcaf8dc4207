//! Where compiled plugins are kept. It is machine code that is run unchecked, and wasmtime deletes
//! whatever else it finds there, so the folder must be this user's alone.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use wasmtime::{Cache, CacheConfig};

const WRITABLE_BY_OTHERS: u32 = 0o022;
/// As on `/tmp`: others can add entries, but not replace ours.
const STICKY: u32 = 0o1000;

/// Without one, plugins are compiled at each start.
pub fn open() -> Option<Cache> {
    let variable =
        |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let shared =
        || variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let named = variable("PGWITNESS_CACHE_DIR").or_else(|| Some(shared()?.join("pgwitness")))?;
    let dir = std::path::absolute(named.join("compiled-plugins")).ok()?;
    // Before, so that nothing is made behind a link, and after, in case another was quicker.
    let made = || DirBuilder::new().recursive(true).mode(0o700).create(&dir).ok();
    if let Some(danger) = danger(&dir).or_else(|| made().and_then(|()| danger(&dir))) {
        tracing::warn!("not caching compiled plugins: {danger}; set PGWITNESS_CACHE_DIR");
        return None;
    }
    let mut config = CacheConfig::new();
    // Compressing much-used entries harder would take more memory than all the rest of the host.
    config.with_directory(dir).with_optimized_compression_usage_counter_threshold(u64::MAX);
    Cache::new(config).ok()
}

/// A link further up is followed, as a home folder is often behind one.
fn danger(dir: &Path) -> Option<String> {
    if let Some(link) = dir.ancestors().take(2).find(|path| path.is_symlink()) {
        return Some(format!("{} is a symbolic link", link.display()));
    }
    let user = nix::unistd::geteuid().as_raw();
    let is_open = |path: &&Path| {
        fs::symlink_metadata(path).is_ok_and(|folder| {
            let is_guarded = folder.is_symlink() || folder.mode() & STICKY != 0 && *path != dir;
            let is_foreign = folder.uid() != user && (folder.uid() != 0 || *path == dir);
            is_foreign || folder.mode() & WRITABLE_BY_OTHERS != 0 && !is_guarded
        })
    };
    let real = dir.ancestors().find_map(|path| path.canonicalize().ok())?;
    let open = dir.ancestors().chain(real.ancestors()).find(is_open)?;
    Some(format!("others can write {}", open.display()))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_folder_that_others_can_reach_into_or_a_link_is_not_trusted() {
        let top = tempfile::tempdir().unwrap();
        let (above, dir) = (top.path().join("above"), top.path().join("above/cache/compiled"));
        DirBuilder::new().recursive(true).mode(0o700).create(&dir).unwrap();
        symlink(above.join("cache"), top.path().join("link")).unwrap();
        symlink(&above, top.path().join("far")).unwrap();
        let behind_far_link = top.path().join("far/cache/compiled");
        assert_eq!([&dir, &behind_far_link].map(|dir| danger(dir)), [None, None]);
        assert!(danger(&top.path().join("link/compiled")).unwrap().contains("symbolic link"));

        fs::set_permissions(&above, PermissionsExt::from_mode(0o777)).unwrap();
        assert!([&dir, &behind_far_link].iter().all(|dir| danger(dir).unwrap().ends_with("above")));
        fs::set_permissions(&above, PermissionsExt::from_mode(0o1777)).unwrap();
        assert_eq!(danger(&dir), None);
    }
}
