//! Looks at the catalogs on a timer, and on request, beside the stream.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use crate::boundary::catalog::Look;
use crate::boundary::setup::Slot;
use crate::config::Config;
use crate::postgres::{Database, Error};

/// However many tables there are, timed looks take at most this share of a server core.
const MAX_DUTY_DIVISOR: u32 = 20;

/// What to look at: the running config's tables, and those of one that waits to be taken.
#[derive(Clone)]
pub struct Interest {
    pub running: Arc<Config>,
    pub waiting: Option<Arc<Config>>,
    /// Tables whose rows may yet arrive, wherever they are now.
    pub followed: Arc<[u32]>,
}

pub struct LookResult {
    pub look: Look,
    pub slot: Option<Slot>,
    pub began: Instant,
    /// The waiting config whose tables it includes.
    pub waiting: Option<Arc<Config>>,
}

pub async fn take_look(
    database: &Database,
    interest: Interest,
    slot: &str,
) -> Result<LookResult, Error> {
    let began = Instant::now();
    let configs = [Some(&interest.running), interest.waiting.as_ref()].into_iter().flatten();
    let tables: Vec<_> = configs.flat_map(|config| config.scope.named_tables()).collect();
    let look = database
        .look(&interest.running.scope.publication, tables.into_iter(), &interest.followed)
        .await?;
    Ok(LookResult { look, slot: database.slot(slot).await?, began, waiting: interest.waiting })
}

/// One task takes every look, so that they arrive in the order taken.
pub struct CatalogPoller {
    results: mpsc::Receiver<Result<LookResult, Error>>,
    interest: watch::Sender<Interest>,
    /// Each is how long to wait before a look that is asked for.
    requests: watch::Sender<Duration>,
    _task: JoinSet<()>,
}

impl CatalogPoller {
    pub fn start(database: Arc<Database>, interest: Interest, slot: String) -> Self {
        let (sender, results) = mpsc::channel(1);
        let (interest, current) = watch::channel(interest);
        let (requests, mut asked) = watch::channel(Duration::ZERO);
        let task = async move {
            let mut took = Duration::ZERO;
            loop {
                let interval = current.borrow().running.look_interval;
                // A look that was merely kept waiting must not put off the next for long.
                let pause = interval.max((took * MAX_DUTY_DIVISOR).min(Duration::from_secs(5)));
                if tokio::time::timeout(pause, asked.changed()).await.is_ok() {
                    let delay = *asked.borrow();
                    if !delay.is_zero() {
                        tokio::time::sleep(delay).await;
                    }
                }
                asked.mark_unchanged();
                let (began, interest) = (Instant::now(), current.borrow().clone());
                let result = take_look(&database, interest, &slot).await;
                took = began.elapsed();
                if sender.send(result).await.is_err() {
                    return;
                }
            }
        };
        Self { results, interest, requests, _task: JoinSet::from_iter([task]) }
    }

    pub fn set_interest(&self, interest: Interest) {
        self.interest.send_replace(interest);
    }

    pub fn look_now(&self) {
        self.requests.send_replace(Duration::ZERO);
    }

    /// For polling.
    pub fn look_soon(&self) {
        self.requests.send_replace(Duration::from_millis(25));
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<LookResult, Error> {
        self.results
            .recv()
            .await
            .unwrap_or_else(|| Err(Error::Connection("the catalog watch ended".into())))
    }
}
