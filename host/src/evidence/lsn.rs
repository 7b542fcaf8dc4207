//! A position in the write-ahead log.

use std::fmt;
use std::str::FromStr;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lsn(pub u64);

impl Lsn {
    /// The position just before this one, to make a range `(from, to]` include it.
    pub fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }

    pub fn bytes_since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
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

super::serde_as_text!(Lsn);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_half_is_hex_digits_alone() {
        assert_eq!("16/b374D848".parse(), Ok(Lsn(0x16_B374_D848)));
        for text in ["+1/2", "1/+2", "1/", "1/100000000"] {
            assert!(text.parse::<Lsn>().is_err(), "{text}");
        }
    }
}
