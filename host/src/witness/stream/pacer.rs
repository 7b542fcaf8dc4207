//! Paces reads while the stream is behind.
//!
//! The server writes each message on its own, and delivering them one by one costs it more than
//! decoding them. Left unread for a moment, they gather in its buffer and travel in bulk.

use std::time::Duration;

/// A shorter read means that the reader has caught up with the server.
const SHORT_READ_BYTES: usize = 16 << 10;
/// With more than this between two pauses, the server's buffer may fill and hold it up.
const AMPLE_BYTES: usize = 1 << 20;
/// A Unix socket holds only a few hundred messages.
const SHORTEST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

pub struct Pacer {
    longest: Duration,
    pause: Duration,
    bytes_since_pause: usize,
    caught_up: bool,
}

impl Pacer {
    pub fn new(database: &crate::source::Database) -> Self {
        let longest = if database.is_on_unix_socket() { SHORTEST_PAUSE } else { LONGEST_PAUSE };
        Self { longest, pause: SHORTEST_PAUSE, bytes_since_pause: 0, caught_up: false }
    }

    pub fn note_read(&mut self, bytes: usize) {
        self.bytes_since_pause = self.bytes_since_pause.saturating_add(bytes);
        self.caught_up = bytes < SHORT_READ_BYTES;
    }

    pub async fn pause(&mut self) {
        // The socket is always ready now, so the timers and the poller must be let in.
        tokio::task::yield_now().await;
        if !std::mem::take(&mut self.caught_up) {
            return;
        }
        let ample = std::mem::take(&mut self.bytes_since_pause) > AMPLE_BYTES;
        self.pause =
            if ample { self.pause / 2 } else { self.pause * 2 }.clamp(SHORTEST_PAUSE, self.longest);
        if self.pause == SHORTEST_PAUSE {
            // Finer than the runtime's timers.
            std::thread::sleep(self.pause);
        } else {
            tokio::time::sleep(self.pause).await;
        }
    }
}
