//! A byte stream to a server, encrypted or not. SQL and replication both start from one.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::BytesMut;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::{TcpSocket, TcpStream, UnixStream};
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};

use super::dsn::{Server, SslMode};
use super::{Dsn, Error, tls};
use crate::boundary::check::Transport;

/// While the reader pauses, a small window closes at once, and the server's messages gather
/// cheaply on its side. Over a real network it would cap throughput.
const LOOPBACK_WINDOW_BYTES: u32 = 32 << 10;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub struct Channel {
    stream: Box<dyn Stream>,
    pub transport: Transport,
    pub end_point_hash: Option<Vec<u8>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encryption {
    Off,
    IfOffered,
    Required,
}

impl Encryption {
    /// What to try, in order. The second is for a server whose `pg_hba.conf` rejects the first.
    pub fn attempts(dsn: &Dsn, server: &Server) -> (Self, Option<Self>) {
        match dsn.ssl_mode {
            _ if server.socket().is_some() => (Self::Off, None),
            SslMode::Disable => (Self::Off, None),
            SslMode::Allow => (Self::Off, Some(Self::Required)),
            SslMode::Prefer => (Self::IfOffered, Some(Self::Off)),
            _ => (Self::Required, None),
        }
    }
}

impl Channel {
    /// `server` is one of [`Server::at_each_address`].
    pub async fn open(dsn: &Dsn, server: &Server, encryption: Encryption) -> Result<Self, Error> {
        let plain = |stream, transport| Ok(Self { stream, transport, end_point_hash: None });
        if let Some(path) = server.socket() {
            return plain(Box::new(UnixStream::connect(path).await?), Transport::Local);
        }
        let mut stream = dial(server).await?;
        stream.set_nodelay(true)?;
        if encryption == Encryption::Off || !offers_tls(&mut stream).await? {
            if encryption == Encryption::Required {
                return Err(Error::Refused(format!(
                    "the server does not offer TLS, which sslmode={} needs",
                    dsn.ssl_mode
                )));
            }
            let transport = if stream.peer_addr()?.ip().is_loopback() {
                Transport::Local
            } else {
                Transport::Plain
            };
            return plain(Box::new(stream), transport);
        }
        let name = server
            .host
            .clone()
            .try_into()
            .map_err(|_| Error::Refused("TLS needs a valid host name".into()))?;
        let connector = tokio_rustls::TlsConnector::from(tls::client_config(dsn)?);
        let stream = connector.connect(name, stream).await.map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData if error.to_string().contains("UnsupportedCertVersion") => Error::Refused(
                "the server's certificate is X.509 version 1; issue it again with a subjectAltName".into(),
            ),
            io::ErrorKind::InvalidData => Error::Refused(format!(
                "TLS failed: {error}; check the server's certificate, sslrootcert and the host name"
            )),
            _ => error.into(),
        })?;
        let end_point_hash = stream
            .get_ref()
            .1
            .peer_certificates()
            .and_then(<[_]>::first)
            .and_then(tls::end_point_hash);
        let transport = if dsn.ssl_mode == SslMode::VerifyFull {
            Transport::VerifiedTls
        } else {
            Transport::UnverifiedTls
        };
        Ok(Self { stream: Box::new(stream), transport, end_point_hash })
    }
}

async fn dial(server: &Server) -> io::Result<TcpStream> {
    let name = server.address.as_deref().unwrap_or(&server.host);
    let address = tokio::net::lookup_host((name, server.port)).await?.next();
    let address = address.ok_or_else(|| io::Error::other("the name has no address"))?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    if address.ip().is_loopback() {
        socket.set_recv_buffer_size(LOOPBACK_WINDOW_BYTES)?;
    }
    socket.connect(address).await
}

async fn offers_tls(stream: &mut TcpStream) -> io::Result<bool> {
    let mut request = BytesMut::new();
    postgres_protocol::message::frontend::ssl_request(&mut request);
    stream.write_all(&request).await?;
    Ok(stream.read_u8().await? == b'S')
}

/// Hands tokio-postgres a channel whose encryption is already settled.
pub struct AsItIs;

impl TlsConnect<Channel> for AsItIs {
    type Stream = Channel;
    type Error = io::Error;
    type Future = std::future::Ready<io::Result<Channel>>;

    fn connect(self, channel: Channel) -> Self::Future {
        std::future::ready(Ok(channel))
    }
}

impl TlsStream for Channel {
    fn channel_binding(&self) -> ChannelBinding {
        self.end_point_hash
            .clone()
            .map_or_else(ChannelBinding::none, ChannelBinding::tls_server_end_point)
    }
}

impl AsyncRead for Channel {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buf)
    }
}

impl AsyncWrite for Channel {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
