//! What clients may take of the host, so that none can starve the witness.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use nix::sys::resource::{Resource, getrlimit};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::reply::Refusal;

const MAX_CONNECTIONS: u64 = 128;
/// For a TLS handshake, for a request's head, and between requests.
pub const SILENCE: Duration = Duration::from_secs(10);
/// From a request's head to its answer.
pub const ANSWERING_TIME: Duration = Duration::from_secs(30);
/// For the client to take the answer.
pub const SENDING_TIME: Duration = Duration::from_secs(30);
/// For an action's verdict.
pub const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Each takes a thread.
pub const MAX_STREAMS: usize = 16;
pub const MAX_HEAD_BYTES: usize = 32 << 10;
pub const MAX_TARGET_BYTES: usize = 8 << 10;
pub const MAX_BODY_BYTES: usize = 256 << 10;
const WORKERS_IN_A_LANE: usize = 2;
/// Of all the pages that clients have yet to take.
const MAX_UNSENT_BYTES: usize = 48 << 20;
/// A page this small is never refused for those.
const SMALL_PAGE_BYTES: usize = 64 << 10;

/// Most of the files that the process may open are left to the witness.
pub fn max_connections() -> usize {
    let open_files = getrlimit(Resource::RLIMIT_NOFILE).map_or(u64::MAX, |(soft, _)| soft);
    (open_files / 8).clamp(1, MAX_CONNECTIONS) as usize
}

/// A queue for work on the stores, which is kept off the thread that serves.
pub struct Lane(Arc<Semaphore>);

impl Default for Lane {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(WORKERS_IN_A_LANE)))
    }
}

impl Lane {
    /// The token is cancelled once nobody waits for the result.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(CancellationToken) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let turn = self.0.clone().acquire_owned().await.map_err(anyhow::Error::from)?;
        let abandoned = CancellationToken::new();
        let _abandons = abandoned.clone().drop_guard();
        let work = move || {
            let _turn = turn;
            work(abandoned)
        };
        tokio::task::spawn_blocking(work).await.map_err(anyhow::Error::from)?
    }
}

#[derive(Clone)]
pub struct UnsentBytes(Arc<Semaphore>);

impl Default for UnsentBytes {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MAX_UNSENT_BYTES)))
    }
}

struct Unsent {
    json: Vec<u8>,
    _share: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.json
    }
}

impl UnsentBytes {
    /// An answer that counts until its last byte is sent, or its connection closed.
    pub fn answer(&self, json: Vec<u8>) -> Result<Response, Refusal> {
        let counted =
            if json.len() > SMALL_PAGE_BYTES { json.len().min(MAX_UNSENT_BYTES) } else { 0 };
        let share = self.0.clone().try_acquire_many_owned(counted as u32).map_err(|_| {
            let cause = "other clients have yet to read their pages; try again, or lower `limit`";
            Refusal(StatusCode::SERVICE_UNAVAILABLE, cause.into())
        })?;
        let body = Bytes::from_owner(Unsent { json, _share: share });
        Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response())
    }
}
