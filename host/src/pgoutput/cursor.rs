//! Big-endian reads that fail, rather than panic, at the end of the input.

use super::ParseError;

#[derive(Debug, Clone, Copy)]
pub(super) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn take(&mut self, len: usize) -> Result<&'a [u8], ParseError> {
        self.0.split_off(..len).ok_or(ParseError::Truncated)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], ParseError> {
        let (head, rest) = self.0.split_first_chunk().ok_or(ParseError::Truncated)?;
        self.0 = rest;
        Ok(*head)
    }

    pub fn u8(&mut self) -> Result<u8, ParseError> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Result<u16, ParseError> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Result<u32, ParseError> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn u64(&mut self) -> Result<u64, ParseError> {
        self.array().map(u64::from_be_bytes)
    }

    pub fn i64(&mut self) -> Result<i64, ParseError> {
        self.array().map(i64::from_be_bytes)
    }

    /// A byte that must be 0 or 1.
    pub fn flag(&mut self, what: &'static str) -> Result<bool, ParseError> {
        match self.u8()? {
            0 => Ok(false),
            1 => Ok(true),
            tag => Err(ParseError::UnknownTag { what, tag }),
        }
    }

    /// Bytes preceded by their length.
    pub fn counted(&mut self) -> Result<&'a [u8], ParseError> {
        let len = self.u32()?;
        self.take(len as usize)
    }

    /// Bytes ended by a NUL.
    pub fn terminated(&mut self) -> Result<&'a [u8], ParseError> {
        let len = memchr::memchr(0, self.0).ok_or(ParseError::Truncated)?;
        Ok(&self.take(len + 1)?[..len])
    }

    pub fn finish(self) -> Result<(), ParseError> {
        if self.0.is_empty() { Ok(()) } else { Err(ParseError::Trailing(self.0.len())) }
    }
}
