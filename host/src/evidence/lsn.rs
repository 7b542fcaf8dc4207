//! Places in the write-ahead log.
//!
//! One transaction's end is often the very byte at which the next one's commit starts, so the same
//! number can mean "read" or "not read yet". The two meanings are two types that do not compare.

use std::fmt;
use std::str::FromStr;

/// Where a commit starts. As a bound, it includes that commit. Records hold only these.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(serde_with::SerializeDisplay, serde_with::DeserializeFromStr)]
pub struct Lsn(pub u64);

/// A point between commits: those before it are behind, and one that starts exactly here is not.
#[derive(
    Debug,
    Default,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize
)]
#[serde(transparent)]
pub struct Position(Lsn);

impl Position {
    pub const fn new(bytes: u64) -> Self {
        Self(Lsn(bytes))
    }

    pub fn before(commit: Lsn) -> Self {
        Self(commit)
    }

    pub fn after(commit: Lsn) -> Self {
        Self::new(commit.0.saturating_add(1))
    }

    pub fn is_past(self, commit: Lsn) -> bool {
        self.0 > commit
    }

    /// The bound that includes exactly the commits behind.
    pub fn last_behind(self) -> Lsn {
        Lsn(self.bytes().saturating_sub(1))
    }

    /// The earliest commit that can still come.
    pub fn first_ahead(self) -> Lsn {
        self.0
    }

    pub fn bytes(self) -> u64 {
        self.0.0
    }

    pub fn bytes_since(self, earlier: Self) -> u64 {
        self.bytes().saturating_sub(earlier.bytes())
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Position {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self)
    }
}

impl fmt::Display for Lsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:X}/{:X}", self.0 >> 32, self.0 as u32)
    }
}

impl FromStr for Lsn {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let half = |digits: &str| {
            u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+')).map(u64::from)
        };
        text.split_once('/')
            .and_then(|(high, low)| Some(Self(half(high)? << 32 | half(low)?)))
            .ok_or_else(|| format!("`{text}` is not an LSN; one looks like 0/1DD2520"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_that_starts_at_a_position_is_ahead_of_it() {
        let position = Position::new(80);
        assert!(!position.is_past(Lsn(80)) && position.is_past(position.last_behind()));
        assert_eq!(Position::after(position.last_behind()), position);
        assert_eq!(Position::before(position.first_ahead()), position);
    }

    #[test]
    fn each_half_is_hex_digits_alone() {
        assert_eq!("16/b374D848".parse(), Ok(Lsn(0x16_B374_D848)));
        for text in ["+1/2", "1/+2", "1/", "1/100000000"] {
            assert!(text.parse::<Lsn>().is_err(), "{text}");
        }
    }
}
