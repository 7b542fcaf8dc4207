//! Watches the DSN's other servers, for one that becomes a primary while this one still is.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::pg::Error;
use crate::pg::dsn::Server;
use crate::source::Database;

const PERIOD: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Rivals {
    /// For each server.
    found: Vec<watch::Receiver<Found>>,
    _tasks: JoinSet<()>,
}

#[derive(Clone)]
enum Found {
    Unasked,
    /// At this place.
    Rival(String),
    /// When it was asked.
    NoRival(Instant),
    /// It is the primary itself, or does not answer, and so takes no writes that we could know of.
    Nothing,
}

impl Rivals {
    /// `known` stands until each server has been asked.
    pub fn start(primary: &Arc<Database>, known: Option<String>) -> Self {
        let (servers, mut tasks, mut found) = (&primary.dsn().servers, JoinSet::new(), Vec::new());
        for server in servers.iter().filter(|_| servers.len() > 1) {
            let (sender, receiver) =
                watch::channel(known.clone().map_or(Found::Unasked, Found::Rival));
            let (primary, server) = (primary.clone(), server.clone());
            tasks.spawn(async move {
                while watch_over(&primary, &server, &sender).await.is_err() {
                    sender.send_replace(Found::Nothing);
                    sleep(2 * PERIOD).await;
                }
                sender.send_replace(Found::Nothing);
            });
            found.push(receiver);
        }
        Self { found, _tasks: tasks }
    }

    pub fn place(&self) -> Option<String> {
        self.found.iter().find_map(|found| match &*found.borrow() {
            Found::Rival(place) => Some(place.clone()),
            _ => None,
        })
    }

    /// The latest moment, up to this one, by which no other server had taken a write.
    pub fn none_until(&self, latest: Instant) -> Option<Instant> {
        self.found.iter().try_fold(latest, |until, found| match *found.borrow() {
            Found::Unasked | Found::Rival(_) => None,
            Found::NoRival(asked) => Some(until.min(asked)),
            Found::Nothing => Some(until),
        })
    }
}

/// Returns if the server is the primary itself.
async fn watch_over(
    primary: &Database,
    server: &Server,
    found: &watch::Sender<Found>,
) -> Result<(), Error> {
    let other = Database::connect_to(primary.dsn(), server).await?;
    let own = primary.node().await?;
    loop {
        let asked = Instant::now();
        let node = timeout(PATIENCE, other.node()).await??;
        if node.started_at == own.started_at {
            return Ok(());
        }
        let is_rival = node.is_rival_of(&own);
        found.send_replace(if is_rival { Found::Rival(node.place) } else { Found::NoRival(asked) });
        sleep(PERIOD).await;
    }
}
