//! A user's folder, and the commands run in it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use memchr::memmem;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use super::{eventually, guests, json_lines, until};

pub const BINARY: &str = env!("CARGO_BIN_EXE_pgwitness");

pub struct Folder {
    dir: TempDir,
    pub env: BTreeMap<String, String>,
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        // Every test doubles as one of awkward paths.
        Self {
            dir: tempfile::Builder::new().prefix("pgwitness tést ").tempdir().unwrap(),
            env: BTreeMap::new(),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Those that hold the text, plainly or in a block of a store.
    pub fn files_holding(&self, text: &str) -> Vec<String> {
        let (mut unread, mut found) = (vec![self.dir.path().to_owned()], Vec::new());
        while let Some(path) = unread.pop() {
            if path.is_dir() {
                unread.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            } else if contents(&path).iter().any(|it| memmem::find(it, text.as_bytes()).is_some()) {
                found.push(path.strip_prefix(self.dir.path()).unwrap().display().to_string());
            }
        }
        found.sort();
        found
    }

    pub fn set_env(&mut self, name: &str, value: impl Into<String>) {
        self.env.insert(name.into(), value.into());
    }

    /// Installs a fresh build of a bundled plugin, or of the tests' own.
    pub fn install(&self, plugin: &str, settings: &str) {
        self.write(&format!("plugins/{plugin}.toml"), format!("[settings]\n{settings}"));
        fs::copy(guests::component(plugin), self.path(&format!("plugins/{plugin}.wasm"))).unwrap();
    }

    /// Any program, with this folder's environment and none of the developer's Postgres settings.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        let is_for_libpq = |name: &String| name.starts_with("PG") && !name.starts_with("PGWITNESS");
        for name in std::env::vars().map(|(name, _)| name).filter(is_for_libpq) {
            command.env_remove(name);
        }
        command.current_dir(self.dir.path()).stdin(Stdio::null());
        command
            .env("PGWITNESS_CACHE_DIR", env!("CARGO_TARGET_TMPDIR"))
            .env("NO_PROXY", "*")
            .envs(&self.env);
        command
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    pub fn run_with_input(&self, arguments: &str, input: &[u8]) -> Ran {
        let mut file = NamedTempFile::new().unwrap();
        file.write_all(input).unwrap();
        Ran::of(self.command(arguments).stdin(file.reopen().unwrap()))
    }

    /// Returns what it printed to standard output.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        self.run(arguments).exits(0).stdout
    }

    /// Returns all that it printed.
    #[track_caller]
    pub fn fails(&self, code: i32, arguments: &str) -> String {
        let ran = self.run(arguments).exits(code);
        ran.stdout + &ran.stderr
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Vec<Value> {
        json_lines(&self.ok(&format!("{arguments} --json")))
    }

    pub fn spawn(&self, arguments: &str) -> Running {
        Running::spawn(&mut self.command(arguments))
    }
}

/// A file's bytes and, if it is a store, what each of its blocks expands to.
fn contents(path: &Path) -> Vec<Vec<u8>> {
    let mut contents = vec![fs::read(path).unwrap()];
    if path.extension().is_some_and(|it| it == "db") {
        let store = rusqlite::Connection::open(path).unwrap();
        let mut select = store.prepare("SELECT lines FROM blocks").unwrap();
        for body in select.query_map([], |row| row.get::<_, Vec<u8>>(0)).unwrap() {
            let (body, magic) = (body.unwrap(), zstd::zstd_safe::MAGICNUMBER.to_le_bytes());
            let frame = &body[memmem::find(&body, &magic).unwrap()..];
            let frame = &frame[..zstd::zstd_safe::find_frame_compressed_size(frame).unwrap()];
            contents.push(zstd::decode_all(frame).unwrap());
        }
    }
    contents
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }
}

/// A process in the background, killed when dropped.
pub struct Running {
    pub child: Child,
    output: NamedTempFile,
}

impl Running {
    pub fn spawn(command: &mut Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let appender = || File::options().append(true).open(output.path()).unwrap();
        Self { child: command.stdout(appender()).stderr(appender()).spawn().unwrap(), output }
    }

    /// Standard output and error so far.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path()).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn wait_for(&mut self, phrase: &str) {
        until(&format!("it prints `{phrase}`"), || {
            let ended = self.child.try_wait().unwrap();
            let said = self.output().contains(phrase);
            assert!(said || ended.is_none(), "it ended without printing `{phrase}`");
            said
        });
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
    }

    /// Returns what it printed.
    #[track_caller]
    pub fn exits(mut self, code: i32) -> String {
        assert_eq!(eventually("it exits", || self.child.try_wait().unwrap()).code(), Some(code));
        self.output()
    }

    #[track_caller]
    pub fn stop(self) -> String {
        self.signal(Signal::SIGTERM);
        self.exits(0)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("a background process printed:\n{}", self.output());
        }
    }
}
