//! An instant, written in UTC with Postgres's microsecond precision.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;

const POSTGRES_EPOCH_MICROS: i64 = 946_684_800_000_000;
const MICROS_IN_A_MINUTE: i64 = 60_000_000;
/// `Timestamp::MAX` without its nanoseconds, which would not be written.
const LAST: Timestamp = Timestamp::constant(253_402_207_200, 999_999_000);

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[derive(serde_with::SerializeDisplay, serde_with::DeserializeFromStr)]
pub struct Time(Timestamp);

impl Time {
    pub fn now() -> Self {
        Self::from_unix_micros(Timestamp::now().as_microsecond())
    }

    pub fn from_unix_micros(micros: i64) -> Self {
        let nearest = if micros < 0 { Timestamp::MIN } else { LAST };
        Self(Timestamp::from_microsecond(micros).unwrap_or(nearest))
    }

    pub fn from_postgres_micros(micros: i64) -> Self {
        Self::from_unix_micros(micros.saturating_add(POSTGRES_EPOCH_MICROS))
    }

    pub fn unix_micros(self) -> i64 {
        self.0.as_microsecond()
    }

    pub fn from_unix_minute(minute: i64) -> Self {
        Self::from_unix_micros(minute.saturating_mul(MICROS_IN_A_MINUTE))
    }

    pub fn unix_minute(self) -> i64 {
        self.unix_micros().div_euclid(MICROS_IN_A_MINUTE)
    }

    pub fn postgres_micros(self) -> i64 {
        self.unix_micros() - POSTGRES_EPOCH_MICROS
    }

    pub fn ago(duration: Duration) -> Self {
        Self::now().minus(duration)
    }

    pub fn minus(self, duration: Duration) -> Self {
        Self(self.0.checked_sub(duration).unwrap_or(Timestamp::MIN))
    }

    pub fn plus(self, duration: Duration) -> Self {
        Self(self.0.checked_add(duration).map_or(LAST, |time| time.min(LAST)))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_out_of_range_becomes_the_nearest_that_reads_back() {
        for (micros, text) in [
            (i64::MAX, "9999-12-30T22:00:00.999999Z"),
            (i64::MIN, "-009999-01-02T01:59:59.000000Z"),
        ] {
            let time = Time::from_postgres_micros(micros);
            assert_eq!(time.to_string(), text);
            assert_eq!(text.parse(), Ok(time));
        }
    }
}
