//! Looks at the catalogs on a timer, and on request, beside the stream.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::sleep_until;

use super::prompts::Prompts;
use super::stats::SharedStats;
use crate::boundary::catalog::Look;
use crate::boundary::setup::Slot;
use crate::boundary::surroundings::Surroundings;
use crate::config::Config;
use crate::pg::Error;
use crate::source::Database;

/// However many tables there are, timed looks take at most this share of a server core.
const MAX_DUTY_DIVISOR: u32 = 20;
/// After a look, a prompted one waits this many times what a look costs, and at least this long.
const PROMPTED_REST: u32 = 2;
const SHORTEST_REST: Duration = Duration::from_millis(4);
const FIGURES_PERIOD: Duration = Duration::from_millis(500);

/// What to look at: the running config's tables, and those of one that waits to be taken.
#[derive(Clone)]
pub struct LookTargets {
    pub running: Arc<Config>,
    pub waiting: Option<Arc<Config>>,
    /// Tables whose rows may yet arrive, wherever they are now.
    pub followed: Arc<[u32]>,
}

pub struct LookResult {
    pub look: Look,
    pub slot: Option<Arc<Slot>>,
    pub around: Arc<Surroundings>,
    pub began: Instant,
    /// The waiting config whose tables it includes.
    pub waiting: Option<Arc<Config>>,
}

/// What no verdict rests on, so that a prompted look can do with a recent reading of it.
#[derive(Clone)]
pub struct Sidelights {
    slot: Option<Arc<Slot>>,
    around: Arc<Surroundings>,
}

pub async fn take_look(
    database: &Database,
    targets: LookTargets,
    slot: &str,
    recent: Option<Sidelights>,
    stats: &SharedStats,
) -> Result<LookResult, Error> {
    let began = Instant::now();
    stats.lock().looking_since = Some(began);
    let configs = [Some(&targets.running), targets.waiting.as_ref()].into_iter().flatten();
    let tables: Vec<_> = configs.flat_map(|config| config.scope.named_tables()).collect();
    let publication = &targets.running.scope.publication;
    let look = database.look(publication, tables.into_iter(), &targets.followed).await?;
    let Sidelights { slot, around } = match recent {
        Some(recent) => recent,
        None => Sidelights {
            slot: database.slot(slot).await?.map(Arc::new),
            around: database.surroundings(publication).await?.into(),
        },
    };
    let mut stats = stats.lock();
    stats.looking_since = None;
    stats.see_server(look.wal_before, slot.as_deref());
    stats.server_clock = Some((look.at, Instant::now()));
    Ok(LookResult { look, slot, around, began, waiting: targets.waiting })
}

/// When the next look is due.
struct Pace {
    /// Of the last look.
    began: Instant,
    ended: Instant,
    /// The quickest of the last few, since the others were kept waiting, at no cost to the server.
    cost: Option<Duration>,
    /// When the last look that read everything ended, and how long it took.
    whole: (Instant, Duration),
}

impl Pace {
    fn new() -> Self {
        let now = Instant::now();
        Self { began: now, ended: now, cost: None, whole: (now, Duration::ZERO) }
    }

    async fn timed(&self, interval: Duration) {
        let (ended, took) = self.whole;
        // A look that was merely kept waiting must not put off the next for long.
        let pause = interval.max((took * MAX_DUTY_DIVISOR).min(Duration::from_secs(5)));
        sleep_until((ended + pause).into()).await;
    }

    async fn prompted(&self, prompts: &Prompts) {
        prompts.given_since(self.began).await;
        let rested = self.ended + SHORTEST_REST.max(self.cost.unwrap_or_default() * PROMPTED_REST);
        if Instant::now() < rested {
            sleep_until(rested.into()).await;
        }
    }

    fn note_look(&mut self, began: Instant, is_whole: bool) {
        (self.began, self.ended) = (began, Instant::now());
        let took = self.ended - began;
        self.cost = Some(self.cost.map_or(took, |cost| took.min(cost + cost / 16)));
        if is_whole {
            self.whole = (self.ended, took);
        }
    }
}

/// For a session that slow plugins or a full disk hold up, which is when the figures matter most.
async fn refresh_figures(database: &Database, slot: &str, stats: &SharedStats) {
    // The next look meets any error again.
    if let (Ok(wal_end), Ok(slot)) = (database.wal_end().await, database.slot(slot).await) {
        stats.lock().see_server(wal_end, slot.as_ref());
    }
}

/// One task takes every look, so that they arrive in the order taken.
pub struct CatalogPoller {
    results: mpsc::Receiver<Result<LookResult, Error>>,
    targets: watch::Sender<LookTargets>,
    /// Each is how long to wait before a look that is asked for.
    requests: watch::Sender<Duration>,
    _task: JoinSet<()>,
}

impl CatalogPoller {
    pub fn start(
        database: Arc<Database>,
        targets: LookTargets,
        slot: String,
        prompts: Prompts,
        stats: SharedStats,
    ) -> Self {
        let (sender, results) = mpsc::channel(1);
        let (targets, current) = watch::channel(targets);
        let (requests, mut asked) = watch::channel(Duration::ZERO);
        let task = async move {
            let (mut pace, mut last) = (Pace::new(), None);
            loop {
                let interval = current.borrow().running.look_interval;
                let recent = tokio::select! {
                    biased;
                    _ = asked.changed() => {
                        let delay = *asked.borrow();
                        if !delay.is_zero() {
                            tokio::time::sleep(delay).await;
                        }
                        None
                    }
                    () = pace.timed(interval) => None,
                    () = pace.prompted(&prompts) => last.take(),
                };
                asked.mark_unchanged();
                let (began, is_whole) = (Instant::now(), recent.is_none());
                let targets = current.borrow().clone();
                let result = take_look(&database, targets, &slot, recent, &stats).await;
                pace.note_look(began, is_whole);
                last = (result.as_ref().ok())
                    .map(|it| Sidelights { slot: it.slot.clone(), around: it.around.clone() });
                loop {
                    match tokio::time::timeout(FIGURES_PERIOD, sender.reserve()).await {
                        Ok(Ok(room)) => break room.send(result),
                        Ok(Err(_)) => return,
                        Err(_) => refresh_figures(&database, &slot, &stats).await,
                    }
                }
            }
        };
        Self { results, targets, requests, _task: JoinSet::from_iter([task]) }
    }

    pub fn set_targets(&self, targets: LookTargets) {
        self.targets.send_replace(targets);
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
