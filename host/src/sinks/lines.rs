//! Sinks that take JSON Lines: a file, and standard output.

use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Mutex;

use super::{Alert, Sink, Undelivered};

const LINES_AT_ONCE: usize = 500;

fn lines(alerts: &[Alert]) -> String {
    alerts.iter().map(|alert| alert.json() + "\n").collect()
}

/// Opened for each delivery, so that it can be rotated at any time.
pub struct File(pub PathBuf);

impl Sink for File {
    fn capacity(&self) -> usize {
        LINES_AT_ONCE
    }

    fn deliver(&mut self, alerts: &[Alert]) -> Result<(), Undelivered> {
        let append = || {
            let mut file = crate::files::append_private(&self.0)?;
            let metadata = file.metadata()?;
            // A crash or a full disk may have left half a line, which must not swallow the next.
            let mut last = [b'\n'];
            if let Some(offset) = metadata.len().checked_sub(1) {
                file.read_exact_at(&mut last, offset)?;
            }
            file.write_all(
                (if last == [b'\n'] { "" } else { "\n" }.to_owned() + &lines(alerts)).as_bytes(),
            )?;
            if metadata.is_file() {
                file.sync_data()?;
            }
            anyhow::Ok(())
        };
        Ok(append().map_err(|error| format!("{error:#}"))?)
    }
}

pub struct Stdout;

impl Sink for Stdout {
    fn capacity(&self) -> usize {
        LINES_AT_ONCE
    }

    fn deliver(&mut self, alerts: &[Alert]) -> Result<(), Undelivered> {
        // Not through the standard library's handle, whose lock a stalled reader would make the
        // process wait for at its end.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock();
        let out = std::io::stdout().as_fd().try_clone_to_owned().map(std::fs::File::from);
        let written = out.and_then(|mut out| out.write_all(lines(alerts).as_bytes()));
        Ok(written.map_err(|error| format!("cannot write to standard output: {error}"))?)
    }
}
