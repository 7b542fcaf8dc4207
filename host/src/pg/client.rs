//! Logs in for SQL, to one server or to each of a DSN's.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_postgres::Client;
use tokio_postgres::config::{self, SslMode, SslNegotiation};

use super::channel::{AsItIs, Channel, Encryption};
use super::dsn::{ChannelBinding, Server};
use super::{Dsn, Error};
use crate::boundary::check::Transport;

const WRONG_PASSWORD: &str = "28P01";
/// How long the other servers have to answer once a primary has. A dead one may never.
const PATIENCE_PAST_A_PRIMARY: Duration = Duration::from_secs(1);

pub struct Link {
    pub client: Client,
    pub transport: Transport,
    /// Ends the connection when dropped, even one that has gone silent.
    pub task: JoinSet<Result<(), tokio_postgres::Error>>,
}

impl Link {
    /// `options` is the start-up parameter of that name.
    pub async fn open(
        dsn: &Dsn,
        server: &Server,
        encryption: Encryption,
        options: &str,
    ) -> Result<Self, Error> {
        let mut config = tokio_postgres::Config::new();
        config.user(&dsn.user).dbname(&dsn.database).application_name(dsn.application_name());
        if !options.is_empty() {
            config.options(options);
        }
        // In this mode tokio-postgres asks the server nothing, and takes the channel as it is.
        config.ssl_mode(SslMode::Require).ssl_negotiation(SslNegotiation::Direct);
        config.channel_binding(match dsn.channel_binding {
            ChannelBinding::Disable => config::ChannelBinding::Disable,
            ChannelBinding::Prefer => config::ChannelBinding::Prefer,
            ChannelBinding::Require => config::ChannelBinding::Require,
        });
        if let Some(password) = dsn.password(server) {
            config.password(password);
        }
        let channel = Channel::open(dsn, server, encryption).await?;
        let transport = channel.transport;
        let (client, connection) = config.connect_raw(channel, AsItIs).await?;
        Ok(Self { client, transport, task: JoinSet::from_iter([connection]) })
    }
}

/// A kind of connection, with whatever it sets and asks on logging in.
pub trait Login: Sized + Send {
    fn log_in(
        dsn: &Dsn,
        server: &Server,
        encryption: Encryption,
    ) -> impl Future<Output = Result<Self, Error>> + Send;

    fn is_standby(&self) -> bool;
}

/// The first of the DSN's servers that answers, preferring a primary.
pub async fn connect<T: Login>(dsn: &Dsn) -> Result<T, Error> {
    best_of(ask_all(dsn, true).await)
}

/// What each of the DSN's servers answers, in its order.
pub async fn survey<T: Login>(dsn: &Dsn) -> Vec<Result<T, Error>> {
    ask_all(dsn, false).await
}

async fn ask_all<T: Login>(dsn: &Dsn, is_first_enough: bool) -> Vec<Result<T, Error>> {
    let no_answer = |server| Err(Error::no_answer().connecting_to(server));
    let mut answers: Vec<_> = dsn.servers.iter().map(no_answer).collect();
    let mut asked = FuturesUnordered::new();
    for (index, server) in dsn.servers.iter().enumerate() {
        asked.push(async move { (index, connect_to::<T>(dsn, server).await) });
    }
    let mut deadline = None;
    loop {
        let next = match deadline {
            Some(deadline) => timeout_at(deadline, asked.next()).await.ok().flatten(),
            None => asked.next().await,
        };
        let Some((index, answer)) = next else { return answers };
        let is_primary = answer.as_ref().is_ok_and(|it| !it.is_standby());
        answers[index] = answer;
        if is_primary && is_first_enough && index == 0 {
            return answers;
        } else if is_primary {
            deadline.get_or_insert(Instant::now() + PATIENCE_PAST_A_PRIMARY);
        }
    }
}

/// One of the DSN's servers, at each of its name's addresses in turn.
pub async fn connect_to<T: Login>(dsn: &Dsn, named: &Server) -> Result<T, Error> {
    let resolve = async { Ok(timeout(dsn.connect_timeout, named.at_each_address()).await??) };
    let mut answers = Vec::new();
    for server in resolve.await.map_err(|error: Error| error.connecting_to(named))? {
        match negotiate::<T>(dsn, &server).await {
            Ok(primary) if !primary.is_standby() => return Ok(primary),
            answer => answers.push(answer.map_err(|error| error.connecting_to(&server))),
        }
    }
    best_of(answers)
}

pub fn best_of<T: Login>(answers: Vec<Result<T, Error>>) -> Result<T, Error> {
    // A server's own answer says more than another address that gave none.
    let rank = |answer: &Result<T, Error>| match answer {
        Ok(server) => u8::from(server.is_standby()),
        Err(Error::Connection(_)) => 3,
        Err(_) => 2,
    };
    let best = answers.into_iter().min_by_key(rank);
    best.unwrap_or_else(|| Err(Error::Refused("the DSN names no server".into())))
}

/// Tries with and without TLS, as `sslmode` says.
async fn negotiate<T: Login>(dsn: &Dsn, server: &Server) -> Result<T, Error> {
    let attempt = |encryption| async move {
        timeout(dsn.connect_timeout, T::log_in(dsn, server, encryption)).await?
    };
    let (first, second) = Encryption::attempts(dsn, server);
    let (error, second) = match (attempt(first).await, second) {
        (Err(error), Some(second))
            if !error.is_transient() && error.code() != Some(WRONG_PASSWORD) =>
        {
            (error, second)
        }
        (outcome, _) => return outcome,
    };
    match attempt(second).await {
        Err(later) if later.code() != Some(WRONG_PASSWORD) => Err(error),
        Ok(connection) if second == Encryption::Off => {
            tracing::warn!(
                "the connection to {} is not encrypted, because with TLS: {error}. \
                 sslmode=require forbids this",
                server.place()
            );
            Ok(connection)
        }
        outcome => outcome,
    }
}
