//! An instant, written in UTC with Postgres's microsecond precision.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;

const POSTGRES_EPOCH_MICROS: i64 = 946_684_800_000_000;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(Timestamp);

impl Time {
    pub fn now() -> Self {
        Self::from_unix_micros(Timestamp::now().as_microsecond())
    }

    pub fn from_unix_micros(micros: i64) -> Self {
        let nearest = if micros < 0 { Timestamp::MIN } else { Timestamp::MAX };
        Self(Timestamp::from_microsecond(micros).unwrap_or(nearest))
    }

    pub fn from_postgres_micros(micros: i64) -> Self {
        Self::from_unix_micros(micros.saturating_add(POSTGRES_EPOCH_MICROS))
    }

    pub fn unix_micros(self) -> i64 {
        self.0.as_microsecond()
    }

    pub fn postgres_micros(self) -> i64 {
        self.unix_micros() - POSTGRES_EPOCH_MICROS
    }

    pub fn ago(duration: Duration) -> Self {
        Self(Self::now().0.checked_sub(duration).unwrap_or(Timestamp::MIN))
    }

    /// For people: to the second.
    pub fn brief(self) -> impl fmt::Display {
        self.0.strftime("%Y-%m-%d %H:%M:%S")
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.6}", self.0)
    }
}

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse::<Timestamp>() {
            Ok(time) => Ok(Self::from_unix_micros(time.as_microsecond())),
            Err(_) => Err(format!(
                "`{text}` is not a time with an offset; one looks like 2026-01-02T03:04:05Z"
            )),
        }
    }
}

super::serde_as_text!(Time);
