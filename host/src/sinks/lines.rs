//! Sinks that take JSON Lines: a file, and standard output.

use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::{Alert, Sink, Undelivered};

const LINES_AT_ONCE: usize = 500;

pub enum Lines {
    /// Opened for each delivery, so that it can be rotated at any time.
    File(PathBuf),
    Stdout,
}

impl Sink for Lines {
    fn capacity(&self) -> usize {
        LINES_AT_ONCE
    }

    fn deliver(&mut self, alerts: &[Alert]) -> Result<(), Undelivered> {
        self.write(&alerts.iter().map(|alert| alert.json() + "\n").collect::<String>())
    }

    fn deliver_head(&mut self, _: &str, json: &str) -> Result<(), Undelivered> {
        self.write(&format!("{json}\n"))
    }
}

impl Lines {
    fn write(&self, lines: &str) -> Result<(), Undelivered> {
        Ok(match self {
            Self::File(path) => append(path, lines).map_err(|error| format!("{error:#}")),
            Self::Stdout => {
                print(lines).map_err(|error| format!("cannot write to standard output: {error}"))
            }
        }?)
    }
}

fn append(path: &Path, lines: &str) -> anyhow::Result<()> {
    let mut file = crate::files::append_private(path)?;
    let metadata = file.metadata()?;
    // A crash or a full disk may have left half a line, which must not swallow the next.
    let mut last = [b'\n'];
    if let Some(offset) = metadata.len().checked_sub(1) {
        file.read_exact_at(&mut last, offset)?;
    }
    file.write_all((if last == [b'\n'] { "" } else { "\n" }.to_owned() + lines).as_bytes())?;
    if metadata.is_file() {
        file.sync_data()?;
    }
    Ok(())
}

fn print(lines: &str) -> std::io::Result<()> {
    // Not through the standard library's handle, whose lock a stalled reader would make the
    // process wait for at its end.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let out = std::io::stdout().as_fd().try_clone_to_owned()?;
    std::fs::File::from(out).write_all(lines.as_bytes())
}
