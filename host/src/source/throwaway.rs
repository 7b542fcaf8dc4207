//! A Postgres server that lives in a temporary folder, for the demo and the tests.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, User, geteuid};
use tempfile::TempDir;

/// Names the folder that holds `initdb` and `postgres`.
pub const BIN_VARIABLE: &str = "PGWITNESS_POSTGRES_BIN";
const START_TIMEOUT: Duration = Duration::from_secs(120);
const OLDEST_MAJOR: u32 = 15;

/// The newest Postgres server on this machine that is new enough.
pub fn find_bin() -> Option<PathBuf> {
    if let Some(dir) = std::env::var_os(BIN_VARIABLE) {
        return Some(PathBuf::from(dir)).filter(|dir| major_version(dir).is_some());
    }
    let mut dirs: Vec<_> =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    for parent in ["/usr/lib/postgresql", "/usr", "/opt/homebrew/opt", "/usr/local/opt"] {
        dirs.extend(
            fs::read_dir(parent)
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path().join("bin")),
        );
    }
    dirs.into_iter().filter_map(|dir| Some((major_version(&dir)?, dir))).max().map(|(_, dir)| dir)
}

fn major_version(bin: &Path) -> Option<u32> {
    if !bin.join("initdb").exists() {
        return None;
    }
    let output = unprivileged(&bin.join("postgres")).ok()?.arg("--version").output().ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    let major = text.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?;
    major.parse().ok().filter(|major| *major >= OLDEST_MAJOR)
}

/// Postgres refuses to run as root.
fn stand_in_for_root() -> Result<Option<User>> {
    if !geteuid().is_root() {
        return Ok(None);
    }
    User::from_name("nobody")?
        .context("there is no user `nobody` to run Postgres as; run this as another user than root")
        .map(Some)
}

/// In a process group of its own, so that Ctrl-C reaches only the caller, who cleans up.
fn unprivileged(program: &Path) -> Result<Command> {
    let mut command = Command::new(program);
    command.env_clear().env("LC_ALL", "C").current_dir("/").stdin(Stdio::null()).process_group(0);
    if let Some(user) = stand_in_for_root()? {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }
    Ok(command)
}

/// Stops the server and removes its folder when dropped.
pub struct Throwaway {
    pub bin: PathBuf,
    pub port: u16,
    server: Option<Child>,
    dir: TempDir,
}

impl Throwaway {
    /// Makes a cluster whose superuser `postgres` has this password. It is not started yet.
    pub fn create(bin: &Path, password: &str) -> Result<Self> {
        let cluster = Self::without_data(bin)?;
        let password_file = cluster.write("password", password)?;
        let output = cluster
            .program("initdb")?
            .args([
                "--username=postgres",
                "--auth=scram-sha-256",
                "--encoding=UTF8",
                "--no-locale",
                "--no-sync",
            ])
            .arg("--pwfile")
            .args([password_file, cluster.dir().join("data")])
            .output()
            .with_context(|| format!("cannot run initdb in {}", bin.display()))?;
        if !output.status.success() {
            bail!("initdb failed: {}", String::from_utf8_lossy(&output.stderr));
        }
        Ok(cluster)
    }

    /// A folder and a port, for a cluster to be put in as `data`.
    pub fn without_data(bin: &Path) -> Result<Self> {
        // The socket's path must be short, and root's own temporary folder may be closed to `nobody`.
        let dir = tempfile::Builder::new().prefix("pgwitness-").tempdir_in("/tmp")?;
        let cluster = Self { bin: bin.to_owned(), port: free_port()?, server: None, dir };
        cluster.own(cluster.dir())?;
        Ok(cluster)
    }

    /// One of the server's programs, as the user that owns the cluster.
    pub fn program(&self, name: &str) -> Result<Command> {
        unprivileged(&self.bin.join(name))
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Writes a file that only the server can read, at a path relative to the cluster's folder.
    pub fn write(&self, name: &str, content: &str) -> Result<PathBuf> {
        let path = self.dir().join(name);
        fs::write(&path, content)?;
        fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        self.own(&path)?;
        Ok(path)
    }

    fn own(&self, path: &Path) -> Result<()> {
        if let Some(user) = stand_in_for_root()? {
            chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
        }
        Ok(())
    }

    /// Starts the server on loopback, with `settings` as `name=value`, and waits until it is ready.
    pub fn start(&mut self, settings: &[&str]) -> Result<()> {
        let (data, log) = (self.dir().join("data"), self.dir().join("server.log"));
        let mut command = self.program("postgres")?;
        command.arg("-D").arg(&data).arg("-k").arg(self.dir()).args([
            "-h",
            "127.0.0.1",
            "-p",
            &self.port.to_string(),
        ]);
        for setting in ["wal_level=logical", "fsync=off"].iter().chain(settings) {
            command.args(["-c", setting]);
        }
        let server =
            self.server.insert(command.stdout(Stdio::null()).stderr(File::create(&log)?).spawn()?);
        let deadline = Instant::now() + START_TIMEOUT;
        while server.try_wait()?.is_none() && Instant::now() < deadline {
            let status = fs::read_to_string(data.join("postmaster.pid")).unwrap_or_default();
            if status.starts_with(&format!("{}\n", server.id()))
                && status.trim_end().ends_with("ready")
            {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        bail!("Postgres did not start: {}", fs::read_to_string(log).unwrap_or_default())
    }

    /// `SIGINT` is a clean shutdown, and `SIGQUIT` is as good as a crash.
    pub fn stop(&mut self, signal: Signal) {
        if let Some(mut server) = self.server.take() {
            // If it has been waited for already, its id may be another process's by now.
            if matches!(server.try_wait(), Ok(None)) {
                let _ = kill(Pid::from_raw(server.id().cast_signed()), signal);
            }
            let _ = server.wait();
        }
    }
}

impl Drop for Throwaway {
    fn drop(&mut self) {
        self.stop(Signal::SIGQUIT);
    }
}

/// Below the range that outgoing connections take ports from, so that it stays free while the
/// server is starting or stopped.
fn free_port() -> Result<u16> {
    let candidates = (0..100)
        .filter_map(|_| getrandom::u32().ok())
        .map(|random| 15_000 + (random % 15_000) as u16);
    candidates
        .into_iter()
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .context("no loopback port is free")
}
