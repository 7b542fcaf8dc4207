//! The other servers in a DSN: standbys, and any second primary.

use std::sync::Arc;

use super::Database;
use crate::boundary::failover::Node;
use crate::pg::client;
use crate::pg::dsn::Server;
use crate::pg::{Dsn, Error};

pub struct Reached {
    pub database: Arc<Database>,
    /// Where a second primary is.
    pub rival: Option<String>,
    pub have_all_answered: bool,
}

impl Database {
    pub async fn node(&self) -> Result<Node, Error> {
        let node = self.json(include_str!("../sql/node.sql"), &[]).await?;
        Ok(Node { place: self.server.place(), ..node })
    }

    pub fn has_failover_slots(&self) -> bool {
        self.facts.version >= 170_000
    }

    pub fn dsn(&self) -> &Dsn {
        &self.dsn
    }

    pub async fn connect_to(dsn: &Dsn, server: &Server) -> Result<Self, Error> {
        client::connect_to(dsn, server).await
    }

    /// Each of the DSN's servers, in its order.
    pub async fn connect_to_each(dsn: &Dsn) -> Vec<Result<Self, Error>> {
        client::survey(dsn).await
    }

    /// The DSN's primary or, failing that, a standby.
    pub async fn connect(dsn: &Dsn) -> Result<Arc<Self>, Error> {
        Ok(Self::reach(dsn, None).await?.database)
    }

    /// Of several primaries, takes the one on the timeline that is `followed`, or else the latest.
    pub async fn reach(dsn: &Dsn, followed: Option<u32>) -> Result<Reached, Error> {
        let is_primary = |it: &Result<Self, Error>| it.as_ref().is_ok_and(|it| !it.is_standby());
        let (primaries, others): (Vec<_>, Vec<_>) =
            Self::connect_to_each(dsn).await.into_iter().partition(is_primary);
        let have_all_answered = others.iter().all(Result::is_ok);
        if primaries.len() < 2 {
            let database =
                Arc::new(client::best_of(primaries.into_iter().chain(others).collect())?);
            return Ok(Reached { database, rival: None, have_all_answered });
        }
        let mut nodes = Vec::new();
        for database in primaries.into_iter().flatten() {
            nodes.push((database.node().await?, database));
        }
        let cluster = nodes[0].0.system_id.clone();
        nodes.retain(|(node, _)| node.system_id == cluster);
        nodes
            .sort_by_key(|(node, _)| (node.timeline != followed, std::cmp::Reverse(node.timeline)));
        let (chosen, database) = nodes.remove(0);
        let rival = nodes.into_iter().find(|(node, _)| node.is_rival_of(&chosen));
        let rival = rival.map(|(node, _)| node.place);
        Ok(Reached { database: Arc::new(database), rival, have_all_answered })
    }
}
