//! Accepts a bounded number of connections, and gives each a bounded time.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_rustls::TlsAcceptor;

use super::limits::{self, ANSWERING_TIME, MAX_HEAD_BYTES, SENDING_TIME, SILENCE};
use super::tls::Identity;

const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

/// Put in each request, for whoever checks its token to mark.
#[derive(Clone)]
pub struct Activity(Arc<watch::Sender<Standing>>);

/// The least is the first to make room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Standing {
    has_shown_token: bool,
    last_request: Instant,
}

impl Activity {
    pub fn note_token(&self) {
        self.0.send_modify(|standing| standing.has_shown_token = true);
    }

    /// Has the connection's time run from this much later, for an answer that is slow on purpose.
    pub fn extend(&self, by: Duration) {
        self.0.send_modify(|standing| standing.last_request = Instant::now() + by);
    }
}

struct Connection {
    activity: Activity,
    task: JoinHandle<()>,
}

pub async fn serve(listener: TcpListener, router: Router, mut identity: Option<Identity>) {
    let (mut open, most) = (Vec::<Connection>::new(), limits::max_connections());
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
            continue;
        };
        open.retain(|connection| !connection.task.is_finished());
        if open.len() >= most {
            close_least_deserving(&mut open).await;
        }
        let standing = Standing { has_shown_token: false, last_request: Instant::now() };
        let activity = Activity(Arc::new(watch::Sender::new(standing)));
        let tls = identity.as_mut().map(Identity::acceptor);
        let task = tokio::spawn(converse(socket, tls, router.clone(), activity.clone()));
        open.push(Connection { activity, task });
    }
}

/// Rather than turn the new one away, which would let idle strangers lock a probe out.
async fn close_least_deserving(open: &mut Vec<Connection>) {
    if let Some(index) = (0..open.len()).min_by_key(|index| *open[*index].activity.0.borrow()) {
        let task = open.swap_remove(index).task;
        task.abort();
        let _ = task.await;
    }
}

async fn converse(socket: TcpStream, tls: Option<TlsAcceptor>, router: Router, activity: Activity) {
    let _ = socket.set_nodelay(true);
    match tls {
        None => answer_requests(socket, router, activity).await,
        Some(tls) => {
            if let Ok(Ok(stream)) = timeout(SILENCE, tls.accept(socket)).await {
                answer_requests(stream, router, activity).await;
            }
        }
    }
}

async fn answer_requests(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    activity: Activity,
) {
    let router = TowerToHyperService::new(router);
    let service = service_fn(|mut request: hyper::Request<_>| {
        activity.0.send_modify(|standing| standing.last_request = Instant::now());
        request.extensions_mut().insert(activity.clone());
        router.call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(SILENCE)
        .max_buf_size(MAX_HEAD_BYTES)
        // Otherwise it may copy a body, which would then not count as unsent.
        .writev(true)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = std::pin::pin!(connection);
    let deadline = || activity.0.borrow().last_request + ANSWERING_TIME + SENDING_TIME;
    while timeout_at(deadline(), &mut connection).await.is_err() && deadline() > Instant::now() {}
}
