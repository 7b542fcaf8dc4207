//! The messages of pgoutput's protocol 1. Names are bytes in the server's encoding.

use super::cursor::Cursor;
use super::{ParseError, Tuple};

#[derive(Debug)]
pub enum Message<'a> {
    /// `committed_at` is in microseconds since 2000-01-01.
    Begin {
        commit_lsn: u64,
        committed_at: i64,
        xid: u32,
    },
    Commit {
        commit_lsn: u64,
        end_lsn: u64,
    },
    Origin {
        name: &'a [u8],
    },
    Relation(Relation<'a>),
    Type {
        oid: u32,
        name: &'a [u8],
    },
    Change(Change<'a>),
    Truncate {
        relations: Vec<u32>,
    },
    Logical {
        transactional: bool,
        lsn: u64,
        prefix: &'a [u8],
        content: &'a [u8],
    },
    /// Postgres 18 can send this under protocol 1, for a transaction that it never began to send.
    StreamAbort,
}

#[derive(Debug)]
pub struct Relation<'a> {
    pub oid: u32,
    pub schema: &'a [u8],
    pub name: &'a [u8],
    pub columns: Vec<RelationColumn<'a>>,
}

#[derive(Debug)]
pub struct RelationColumn<'a> {
    pub in_identity: bool,
    pub name: &'a [u8],
    pub type_oid: u32,
    pub type_modifier: i32,
}

#[derive(Debug)]
pub enum Change<'a> {
    Insert { relation: u32, new: Tuple<'a> },
    Update { relation: u32, old: Option<OldRow<'a>>, new: Tuple<'a> },
    Delete { relation: u32, old: OldRow<'a> },
}

impl Change<'_> {
    pub fn relation(&self) -> u32 {
        let (Self::Insert { relation, .. }
        | Self::Update { relation, .. }
        | Self::Delete { relation, .. }) = self;
        *relation
    }
}

#[derive(Debug, Clone, Copy)]
pub enum OldRow<'a> {
    Full(Tuple<'a>),
    /// Only the identity columns are real; the others are sent as NULL whatever they held.
    KeyOnly(Tuple<'a>),
}

impl<'a> Message<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, ParseError> {
        let mut cursor = Cursor(bytes);
        let message = Self::read(&mut cursor)?;
        cursor.finish()?;
        Ok(message)
    }

    fn read(cursor: &mut Cursor<'a>) -> Result<Self, ParseError> {
        Ok(match cursor.u8()? {
            b'B' => Self::Begin {
                commit_lsn: cursor.u64()?,
                committed_at: cursor.i64()?,
                xid: cursor.u32()?,
            },
            b'C' => {
                expect(cursor, 0, "commit flag")?;
                let (commit_lsn, end_lsn, _at) = (cursor.u64()?, cursor.u64()?, cursor.i64()?);
                Self::Commit { commit_lsn, end_lsn }
            }
            b'O' => {
                let _origin_lsn = cursor.u64()?;
                Self::Origin { name: cursor.terminated()? }
            }
            b'R' => Self::Relation(relation(cursor)?),
            b'Y' => {
                let (oid, _schema) = (cursor.u32()?, cursor.terminated()?);
                Self::Type { oid, name: cursor.terminated()? }
            }
            b'I' => Self::Change(Change::Insert { relation: cursor.u32()?, new: new_row(cursor)? }),
            b'U' => Self::Change(Change::Update {
                relation: cursor.u32()?,
                old: if cursor.0.starts_with(b"N") { None } else { Some(old_row(cursor)?) },
                new: new_row(cursor)?,
            }),
            b'D' => Self::Change(Change::Delete { relation: cursor.u32()?, old: old_row(cursor)? }),
            b'T' => {
                let (count, _options) = (cursor.u32()?, cursor.u8()?);
                let relations = (0..count).map(|_| cursor.u32()).collect::<Result<_, _>>()?;
                Self::Truncate { relations }
            }
            b'M' => Self::Logical {
                transactional: cursor.flag("message flag")?,
                lsn: cursor.u64()?,
                prefix: cursor.terminated()?,
                content: cursor.counted()?,
            },
            b'A' => {
                let (_xid, _subxid) = (cursor.u32()?, cursor.u32()?);
                Self::StreamAbort
            }
            b'b' | b'P' | b'K' | b'r' | b'p' => return Err(ParseError::TwoPhase),
            tag => return Err(ParseError::UnknownTag { what: "message type", tag }),
        })
    }
}

fn expect(cursor: &mut Cursor<'_>, wanted: u8, what: &'static str) -> Result<(), ParseError> {
    let tag = cursor.u8()?;
    if tag == wanted { Ok(()) } else { Err(ParseError::UnknownTag { what, tag }) }
}

fn relation<'a>(cursor: &mut Cursor<'a>) -> Result<Relation<'a>, ParseError> {
    let (oid, schema, name) = (cursor.u32()?, cursor.terminated()?, cursor.terminated()?);
    match cursor.u8()? {
        b'd' | b'n' | b'f' | b'i' => {}
        tag => return Err(ParseError::UnknownTag { what: "replica identity", tag }),
    }
    let columns = (0..cursor.u16()?)
        .map(|_| {
            Ok(RelationColumn {
                in_identity: cursor.flag("column flag")?,
                name: cursor.terminated()?,
                type_oid: cursor.u32()?,
                type_modifier: cursor.u32()?.cast_signed(),
            })
        })
        .collect::<Result<_, _>>()?;
    let schema = if schema.is_empty() { b"pg_catalog" } else { schema };
    Ok(Relation { oid, schema, name, columns })
}

fn new_row<'a>(cursor: &mut Cursor<'a>) -> Result<Tuple<'a>, ParseError> {
    expect(cursor, b'N', "row marker")?;
    Tuple::parse(cursor)
}

fn old_row<'a>(cursor: &mut Cursor<'a>) -> Result<OldRow<'a>, ParseError> {
    match cursor.u8()? {
        b'O' => Tuple::parse(cursor).map(OldRow::Full),
        b'K' => Tuple::parse(cursor).map(OldRow::KeyOnly),
        tag => Err(ParseError::UnknownTag { what: "row marker", tag }),
    }
}
