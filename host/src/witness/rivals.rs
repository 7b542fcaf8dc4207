//! Watches the DSN's other servers, for one that becomes a primary while this one still is.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::pg::Error;
use crate::pg::dsn::Server;
use crate::source::Database;

const PERIOD: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Rivals {
    /// For each server, its place if it is one.
    found: Vec<watch::Receiver<Option<String>>>,
    _tasks: JoinSet<()>,
}

impl Rivals {
    /// `known` stands until each server has been asked.
    pub fn start(primary: &Arc<Database>, known: Option<String>) -> Self {
        let (servers, mut tasks, mut found) = (&primary.dsn().servers, JoinSet::new(), Vec::new());
        for server in servers.iter().filter(|_| servers.len() > 1) {
            let (sender, receiver) = watch::channel(known.clone());
            let (primary, server) = (primary.clone(), server.clone());
            tasks.spawn(async move {
                // One that does not answer takes no writes that we could know of.
                while watch_over(&primary, &server, &sender).await.is_err() {
                    sender.send_replace(None);
                    sleep(2 * PERIOD).await;
                }
                sender.send_replace(None);
            });
            found.push(receiver);
        }
        Self { found, _tasks: tasks }
    }

    pub fn place(&self) -> Option<String> {
        self.found.iter().find_map(|found| found.borrow().clone())
    }
}

/// Returns if the server is the primary itself.
async fn watch_over(
    primary: &Database,
    server: &Server,
    found: &watch::Sender<Option<String>>,
) -> Result<(), Error> {
    let other = Database::connect_to(primary.dsn(), server).await?;
    let own = primary.node().await?;
    loop {
        let node = timeout(PATIENCE, other.node()).await??;
        if node.started_at == own.started_at {
            return Ok(());
        }
        found.send_replace(node.is_rival_of(&own).then_some(node.place));
        sleep(PERIOD).await;
    }
}
