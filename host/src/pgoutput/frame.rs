//! The two layers around a pgoutput message: the backend packet, and the replication frame.

use super::ParseError;
use super::cursor::Cursor;

const HEADER_BYTES: usize = 5;
/// Postgres allocates at most 1 GiB for a message.
const MAX_BODY_BYTES: usize = (1 << 30) + 64;

/// One message of the frontend/backend protocol.
#[derive(Debug, PartialEq, Eq)]
pub struct Packet<'a> {
    pub tag: u8,
    pub body: &'a [u8],
}

impl<'a> Packet<'a> {
    /// Reads the packet at the start of `buffer`, or `None` while it is incomplete.
    pub fn first_in(buffer: &'a [u8]) -> Result<Option<Self>, ParseError> {
        let Some((&[tag, len @ ..], rest)) = buffer.split_first_chunk::<HEADER_BYTES>() else {
            return Ok(None);
        };
        match (u32::from_be_bytes(len) as usize).checked_sub(len.len()) {
            Some(len) if len <= MAX_BODY_BYTES => {
                Ok(rest.get(..len).map(|body| Self { tag, body }))
            }
            _ => Err(ParseError::BadLength),
        }
    }

    /// The bytes it takes on the wire.
    pub fn size(&self) -> usize {
        HEADER_BYTES + self.body.len()
    }
}

/// The body of a CopyData packet. Times are microseconds since 2000-01-01 on the server's clock.
#[derive(Debug, PartialEq, Eq)]
pub enum Frame<'a> {
    Data { sent_at: i64, message: &'a [u8] },
    Keepalive { sent_through: u64, reply_wanted: bool },
}

impl<'a> Frame<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, ParseError> {
        let mut cursor = Cursor(body);
        match cursor.u8()? {
            b'w' => {
                let (_start, _end, sent_at) = (cursor.u64()?, cursor.u64()?, cursor.i64()?);
                Ok(Self::Data { sent_at, message: cursor.0 })
            }
            b'k' => {
                let (sent_through, _sent_at) = (cursor.u64()?, cursor.i64()?);
                let reply_wanted = cursor.flag("keepalive flag")?;
                cursor.finish()?;
                Ok(Self::Keepalive { sent_through, reply_wanted })
            }
            tag => Err(ParseError::UnknownTag { what: "replication frame", tag }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packet_waits_for_its_body_and_refuses_impossible_lengths() {
        assert_eq!(Packet::first_in(b"d\0\0\0\x06a"), Ok(None));
        assert_eq!(
            Packet::first_in(b"d\0\0\0\x06abc"),
            Ok(Some(Packet { tag: b'd', body: b"ab" }))
        );
        assert_eq!(Packet::first_in(b"d\0\0\0\x03"), Err(ParseError::BadLength));
        assert_eq!(Packet::first_in(b"d\x7f\0\0\0"), Err(ParseError::BadLength));
    }
}
