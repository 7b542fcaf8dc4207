//! The reading half of a replication stream.

use std::pin::pin;
use std::task::Poll;

use bytes::{Buf, BytesMut};
use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend;
use tokio::io::{AsyncReadExt, ReadHalf};

use crate::evidence::builder::MAX_MESSAGE_BYTES;
use crate::pg::channel::Channel;
use crate::pg::{Error, handshake};
use crate::pgoutput::{Frame, Packet, ParseError, shorten_logical_message};

const READ_BYTES: usize = 256 << 10;
const MAX_IDLE_BUFFER_BYTES: usize = 8 << 20;
/// Any login can emit a message of a gigabyte. This much shows that it is too large to keep.
const MESSAGE_BYTES_READ: usize = 2 * MAX_MESSAGE_BYTES;

pub(super) fn server_words(packet: &[u8]) -> Error {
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

pub struct Incoming {
    reader: ReadHalf<Channel>,
    buffer: BytesMut,
    consumed: usize,
    /// The rest of a message that was shortened.
    unwanted: usize,
}

impl Incoming {
    pub(super) fn new(reader: ReadHalf<Channel>, buffer: BytesMut) -> Self {
        Self { reader, buffer, consumed: 0, unwanted: 0 }
    }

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

    fn skip_unwanted(&mut self) {
        let skipped = self.unwanted.min(self.buffer.len() - self.consumed);
        self.consumed += skipped;
        self.unwanted -= skipped;
    }

    /// The next whole item among the bytes read so far.
    pub fn next(&mut self) -> Result<Option<Received<'_>>, Error> {
        self.skip_unwanted();
        if self.buffer.len() - self.consumed >= MESSAGE_BYTES_READ {
            let start = &mut self.buffer[self.consumed..][..MESSAGE_BYTES_READ];
            self.unwanted = shorten_logical_message(start).unwrap_or(0);
        }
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
