//! A row's values as pgoutput sends them.

use super::ParseError;
use super::cursor::Cursor;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Datum<'a> {
    Null,
    /// An unchanged TOAST value, which is not sent.
    Unchanged,
    /// Text in the server's encoding.
    Text(&'a [u8]),
}

/// A row that has been checked to parse whole; iterating yields its values.
#[derive(Debug, Clone, Copy)]
pub struct Tuple<'a> {
    remaining: usize,
    cursor: Cursor<'a>,
}

impl<'a> Tuple<'a> {
    pub(super) fn parse(cursor: &mut Cursor<'a>) -> Result<Self, ParseError> {
        let tuple = Self { remaining: cursor.u16()?.into(), cursor: *cursor };
        for _ in 0..tuple.remaining {
            datum(cursor)?;
        }
        Ok(tuple)
    }

    pub fn width(&self) -> usize {
        self.remaining
    }

    pub fn values(mut self) -> impl Iterator<Item = Datum<'a>> {
        (0..self.remaining).map_while(move |_| datum(&mut self.cursor).ok())
    }
}

fn datum<'a>(cursor: &mut Cursor<'a>) -> Result<Datum<'a>, ParseError> {
    match cursor.u8()? {
        b'n' => Ok(Datum::Null),
        b'u' => Ok(Datum::Unchanged),
        b't' => cursor.counted().map(Datum::Text),
        tag => Err(ParseError::UnknownTag { what: "value kind", tag }),
    }
}
