//! The replication connection: slots, the stream, and the status messages that free WAL.

use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use bytes::{Buf, BufMut, BytesMut};
use fallible_iterator::FallibleIterator;
use postgres_protocol::message::{backend, frontend};
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::time::timeout;

use super::Database;
use crate::boundary::history::{System, WalSource};
use crate::evidence::name::quoted;
use crate::evidence::{Position, Time};
use crate::pg::Error;
use crate::pg::channel::Channel;
use crate::pg::handshake::{self, Wire};
use crate::pgoutput::{Frame, Packet, ParseError};

/// Values are sent as text, and these decide the text. In the start-up packet they outrank
/// `ALTER ROLE` and a config reload.
pub(super) const PINNED_SETTINGS: [(&str, &str); 9] = [
    ("TimeZone", "UTC"),
    ("DateStyle", "ISO,YMD"),
    ("IntervalStyle", "postgres"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
    ("lc_monetary", "C"),
    ("search_path", "pg_catalog"),
    ("quote_all_identifiers", "off"),
    ("client_min_messages", "warning"),
];

const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
const READ_BYTES: usize = 256 << 10;
const MAX_IDLE_BUFFER_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SlotLife {
    Durable,
    /// Dropped by the server when the connection ends, however it ends.
    Temporary,
}

pub struct Replication {
    wire: Wire,
    database_oid: u32,
}

impl Replication {
    /// Connects to the same server, in the same way, as `database`.
    pub async fn connect(database: &Database) -> Result<Self, Error> {
        let Database { dsn, server, encryption, facts, .. } = database;
        let mut parameters = vec![
            ("user", &*dsn.user),
            ("database", &dsn.database),
            ("replication", "database"),
            ("application_name", dsn.application_name()),
            ("client_encoding", &facts.encoding),
            // Making a slot waits for running transactions, and a stream lasts.
            ("statement_timeout", "0"),
            ("lock_timeout", "0"),
            ("idle_session_timeout", "0"),
        ];
        parameters.extend(facts.has_transaction_timeout.then_some(("transaction_timeout", "0")));
        parameters.extend(dsn.get("options").map(|options| ("options", options)));
        parameters.extend(PINNED_SETTINGS);
        let start = async {
            let channel = Channel::open(dsn, server, *encryption).await?;
            Wire::start(channel, dsn, dsn.password(server).as_deref(), &parameters).await
        };
        let wire =
            timeout(dsn.connect_timeout, start).await.unwrap_or_else(|late| Err(late.into()));
        Ok(Self {
            wire: wire.map_err(|error| error.connecting_to(&server.place()))?,
            database_oid: facts.oid,
        })
    }

    pub async fn identify(&mut self) -> Result<System, Error> {
        let row = timeout(COMMAND_TIMEOUT, self.wire.command("IDENTIFY_SYSTEM")).await??;
        let mut origin = WalSource {
            system_id: value(&row, 0)?,
            timeline: value(&row, 1)?,
            database_oid: self.database_oid,
            forks: Vec::new(),
        };
        if origin.timeline > 1 {
            let command = format!("TIMELINE_HISTORY {}", origin.timeline);
            let history: String =
                value(&timeout(COMMAND_TIMEOUT, self.wire.command(&command)).await??, 1)?;
            let fork = |line: &str| {
                let mut words = line.split_whitespace();
                Some((words.next()?.parse().ok()?, words.next()?.parse().ok()?))
            };
            origin.forks.extend(history.lines().filter_map(fork));
        }
        Ok(System { origin, wal_end: value(&row, 2)? })
    }

    /// Returns the position from which the slot holds every commit. Waits for running transactions.
    pub async fn create_slot(&mut self, name: &str, life: SlotLife) -> Result<Position, Error> {
        let temporary = if life == SlotLife::Temporary { "TEMPORARY" } else { "" };
        let command = format!(
            "CREATE_REPLICATION_SLOT {} {temporary} LOGICAL pgoutput (SNAPSHOT 'nothing')",
            quoted(name)
        );
        value(&self.wire.command(&command).await?, 1)
    }

    pub async fn stream(
        mut self,
        slot: &str,
        publication: &str,
        from: Position,
    ) -> Result<(Incoming, Outgoing), Error> {
        const COPY_BOTH_RESPONSE: u8 = b'W';
        let command = format!(
            "START_REPLICATION SLOT {} LOGICAL {from} (proto_version '1', publication_names '{}', messages 'true')",
            quoted(slot),
            quoted(publication).replace('\'', "''"),
        );
        self.wire.send(|out| frontend::query(&command, out)).await?;
        loop {
            let Some(packet) = Packet::first_in(&self.wire.received)? else {
                timeout(COMMAND_TIMEOUT, self.wire.read_more()).await??;
                continue;
            };
            let (tag, size) = (packet.tag, packet.size());
            if tag == backend::ERROR_RESPONSE_TAG {
                return Err(server_words(&self.wire.received[..size]));
            }
            self.wire.received.advance(size);
            if tag == COPY_BOTH_RESPONSE {
                let (reader, writer) = tokio::io::split(self.wire.channel);
                return Ok((
                    Incoming { reader, buffer: self.wire.received, consumed: 0 },
                    Outgoing(writer),
                ));
            }
        }
    }
}

fn value<T: std::str::FromStr>(row: &[String], index: usize) -> Result<T, Error> {
    let parsed = row.get(index).and_then(|text| text.parse().ok());
    parsed.ok_or_else(|| {
        Error::Refused("the server's answer to a replication command makes no sense".into())
    })
}

fn server_words(packet: &[u8]) -> Error {
    match backend::Message::parse(&mut packet.into()) {
        Ok(Some(backend::Message::ErrorResponse(body))) => handshake::server_error(body.fields()),
        Ok(Some(backend::Message::NoticeResponse(body))) => handshake::server_error(body.fields()),
        _ => ParseError::Truncated.into(),
    }
}

/// Postgres 18 warns, and goes on, where the publication did not exist. Other warnings share the
/// code and the words are translated, so it is told by the function that raised it, if one is named.
fn notice(packet: &[u8]) -> Received<'static> {
    const ROUTINE_FIELD: u8 = b'R';
    let mut routine = None;
    if let Ok(Some(backend::Message::NoticeResponse(body))) =
        backend::Message::parse(&mut packet.into())
        && let Ok(Some(field)) = body.fields().find(|field| Ok(field.type_() == ROUTINE_FIELD))
    {
        routine = Some(field.value_bytes().to_vec());
    }
    let words = server_words(packet);
    if words.code() == Some("55000") && routine.is_none_or(|name| name == b"LoadPublications") {
        Received::PublicationSkipped
    } else {
        Received::Notice(words)
    }
}

pub enum Received<'a> {
    Frame(Frame<'a>),
    PublicationSkipped,
    Notice(Error),
}

/// The reading half of a stream.
pub struct Incoming {
    reader: ReadHalf<Channel>,
    buffer: BytesMut,
    consumed: usize,
}

impl Incoming {
    /// Waits for more bytes, takes all that have arrived, and says how many came. Safe to cancel.
    pub async fn fill(&mut self) -> Result<usize, Error> {
        self.buffer.advance(std::mem::take(&mut self.consumed));
        // After one huge row, its memory goes back.
        if self.buffer.len() < READ_BYTES && self.buffer.try_reclaim(MAX_IDLE_BUFFER_BYTES) {
            self.buffer = BytesMut::from(&self.buffer[..]);
        }
        self.buffer.reserve(READ_BYTES);
        let mut total = match self.reader.read_buf(&mut self.buffer).await? {
            0 => return Err(handshake::closed()),
            bytes => bytes,
        };
        // TLS gives a little at a time. An end or an error shows at the next call.
        std::future::poll_fn(|cx| {
            while total < READ_BYTES {
                let Poll::Ready(Ok(bytes @ 1..)) =
                    pin!(self.reader.read_buf(&mut self.buffer)).poll(cx)
                else {
                    break;
                };
                total += bytes;
            }
            Poll::Ready(Ok(total))
        })
        .await
    }

    /// Returns when the server has hung up.
    pub async fn discard_to_end(&mut self) {
        let _ = tokio::io::copy(&mut self.reader, &mut tokio::io::sink()).await;
    }

    /// The next whole item among the bytes read so far.
    pub fn next(&mut self) -> Result<Option<Received<'_>>, Error> {
        loop {
            let unread = &self.buffer[self.consumed..];
            let Some(packet) = Packet::first_in(unread)? else { return Ok(None) };
            self.consumed += packet.size();
            return match packet.tag {
                backend::COPY_DATA_TAG => Ok(Some(Received::Frame(Frame::parse(packet.body)?))),
                backend::NOTICE_RESPONSE_TAG => Ok(Some(notice(&unread[..packet.size()]))),
                backend::ERROR_RESPONSE_TAG => Err(server_words(&unread[..packet.size()])),
                backend::PARAMETER_STATUS_TAG => continue,
                backend::COPY_DONE_TAG | backend::COMMAND_COMPLETE_TAG => Err(handshake::closed()),
                tag => Err(ParseError::UnknownTag { what: "packet", tag }.into()),
            };
        }
    }
}

/// The writing half of a stream.
pub struct Outgoing(WriteHalf<Channel>);

impl Outgoing {
    /// Tells the server that all before `stored` is safe, and may ask it for a sign of life.
    pub async fn status(&mut self, stored: Position, reply_wanted: bool) -> Result<(), Error> {
        let mut body = vec![b'r'];
        (0..3).for_each(|_| body.put_u64(stored.bytes()));
        body.put_i64(Time::now().postgres_micros());
        body.put_u8(reply_wanted.into());
        let mut message = BytesMut::new();
        frontend::CopyData::new(&body[..])?.write(&mut message);
        self.send(&message).await
    }

    /// Ends the session, which releases the slot.
    pub async fn terminate(&mut self) -> Result<(), Error> {
        let mut message = BytesMut::new();
        frontend::terminate(&mut message);
        self.send(&message).await
    }

    async fn send(&mut self, message: &[u8]) -> Result<(), Error> {
        self.0.write_all(message).await?;
        Ok(self.0.flush().await?)
    }
}
