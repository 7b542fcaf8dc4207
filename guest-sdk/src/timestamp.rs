use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Error, Result};

const MICROS_PER_SECOND: i64 = 1_000_000;
const SECONDS_PER_DAY: i64 = 86_400;

/// An instant, to the microsecond, from a `timestamptz`, `timestamp` or `date` column.
///
/// It parses Postgres's ISO form and RFC 3339; a value with no offset is taken as UTC, and
/// `infinity` sorts after every other. It displays and serializes as RFC 3339, in UTC.
///
/// ```
/// use pgwitness_sdk::Timestamp;
///
/// let noon: Timestamp = "2026-01-02 13:00:00.5+01".parse()?;
/// assert_eq!(noon.to_string(), "2026-01-02T12:00:00.500000Z");
/// assert!(noon > "2026-01-02".parse()?);
/// # Ok::<(), pgwitness_sdk::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    /// The instant this many microseconds after 1970-01-01 00:00 UTC.
    pub const fn from_unix_micros(micros: i64) -> Self {
        Self(micros)
    }

    /// Microseconds since 1970-01-01 00:00 UTC. The infinities are `i64::MIN` and `i64::MAX`.
    pub const fn unix_micros(self) -> i64 {
        self.0
    }
}

impl FromStr for Timestamp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "infinity" => Some(i64::MAX),
            "-infinity" => Some(i64::MIN),
            _ => parse_micros(text),
        }
        .map(Self)
        .ok_or_else(|| Error::new("expected a timestamp such as 2026-01-02T03:04:05Z"))
    }
}

fn parse_micros(text: &str) -> Option<i64> {
    let before_christ = text.strip_suffix(" BC");
    let text = before_christ.unwrap_or(text);
    let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, "00:00"));

    // Postgres would read a two-digit year as one of this century.
    date.find('-').filter(|year_digits| *year_digits >= 4)?;
    let mut parts = date.splitn(3, '-').map(number);
    let (year, month, day) = (parts.next()??, parts.next()??, parts.next()??);
    let year = if before_christ.is_some() { 1 - year } else { year };
    let days = days_from_date(year, month, day);
    if date_from_days(days) != (year, month, day) {
        return None;
    }

    let (time, zone) = time.split_at(time.find(['Z', '+', '-']).unwrap_or(time.len()));
    let offset = match zone.split_at_checked(1) {
        None | Some(("Z", "")) => 0,
        Some(("+", clock)) => offset_seconds(clock)?,
        Some(("-", clock)) => -offset_seconds(clock)?,
        Some(_) => return None,
    };
    let (clock, fraction) = time.split_once('.').unwrap_or((time, "0"));
    let nanos = number(fraction)? * 10_i64.pow(9 - fraction.len() as u32);
    let seconds = days * SECONDS_PER_DAY + clock_seconds(clock)? - offset;
    seconds.checked_mul(MICROS_PER_SECOND)?.checked_add(nanos / 1000)
}

/// Reads `HHMM`, or a clock.
fn offset_seconds(offset: &str) -> Option<i64> {
    match offset.split_at_checked(2) {
        Some((hours, minutes)) if offset.len() == 4 && !offset.contains(':') => {
            clock_seconds(&format!("{hours}:{minutes}"))
        }
        _ => clock_seconds(offset),
    }
}

/// Reads `HH`, `HH:MM` or `HH:MM:SS`.
fn clock_seconds(clock: &str) -> Option<i64> {
    let parts = clock.splitn(3, ':').zip([(3600, 24), (60, 60), (1, 60)]);
    let seconds = |(part, (unit, limit)): (&str, _)| {
        number(part).filter(|n| part.len() <= 2 && *n < limit).map(|n| n * unit)
    };
    parts.map(seconds).sum()
}

/// Reads one to nine digits.
fn number(text: &str) -> Option<i64> {
    (text.len() <= 9 && text.bytes().all(|byte| byte.is_ascii_digit()))
        .then(|| text.parse().ok())?
}

// Both conversions count 400-year cycles from 0000-03-01, so that a leap day ends its year.
const DAYS_PER_CYCLE: i64 = 146_097;
const DAYS_BEFORE_1970: i64 = 719_468;

fn days_from_date(year: i64, month: i64, day: i64) -> i64 {
    let year = year - i64::from(month <= 2);
    let day_of_year = (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
    year.div_euclid(400) * DAYS_PER_CYCLE + days_before_year(year.rem_euclid(400)) + day_of_year
        - DAYS_BEFORE_1970
}

fn date_from_days(days: i64) -> (i64, i64, i64) {
    let days = days + DAYS_BEFORE_1970;
    let day_of_cycle = days.rem_euclid(DAYS_PER_CYCLE);
    let leap_days = day_of_cycle / 1460 - day_of_cycle / 36_524 + day_of_cycle / 146_096;
    let year_of_cycle = (day_of_cycle - leap_days) / 365;
    let day_of_year = day_of_cycle - days_before_year(year_of_cycle);
    let months_since_march = (5 * day_of_year + 2) / 153;
    let month = (months_since_march + 2) % 12 + 1;
    let year = days.div_euclid(DAYS_PER_CYCLE) * 400 + year_of_cycle + i64::from(month <= 2);
    (year, month, day_of_year - (153 * months_since_march + 2) / 5 + 1)
}

fn days_before_year(year_of_cycle: i64) -> i64 {
    year_of_cycle * 365 + year_of_cycle / 4 - year_of_cycle / 100
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seconds, micros) = match self.0 {
            i64::MAX => return f.write_str("infinity"),
            i64::MIN => return f.write_str("-infinity"),
            micros => (micros.div_euclid(MICROS_PER_SECOND), micros.rem_euclid(MICROS_PER_SECOND)),
        };
        let (year, month, day) = date_from_days(seconds.div_euclid(SECONDS_PER_DAY));
        let (year, era) = if year > 0 { (year, "") } else { (1 - year, " BC") };
        let clock = seconds.rem_euclid(SECONDS_PER_DAY);
        let (hour, minute, second) = (clock / 3600, clock / 60 % 60, clock % 60);
        write!(
            f,
            "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{micros:06}Z{era}"
        )
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::Timestamp;

    #[test]
    fn postgres_forms_parse_and_survive_display() {
        for (text, micros) in [
            ("1970-01-01", 0),
            ("1969-12-31 23:59:59.999999+00", -1),
            ("2000-01-01 05:30:00+05:30", 946_684_800_000_000),
            ("1970-01-01T00:10:00+0010", 0),
            ("2024-02-29T00:00:00Z", 1_709_164_800_000_000),
            ("0001-12-31 00:00:00+00 BC", -62_135_683_200_000_000),
            ("10000-01-01 00:00:00", 253_402_300_800_000_000),
            ("infinity", i64::MAX),
        ] {
            let timestamp: Timestamp = text.parse().unwrap();
            assert_eq!(timestamp.unix_micros(), micros, "{text}");
            assert_eq!(timestamp.to_string().parse(), Ok(timestamp));
        }
    }

    #[test]
    fn impossible_times_are_errors() {
        for text in [
            "",
            "2023-02-29",
            "2026-13-01",
            "2026-01-01 25:00",
            "999999999-01-01",
            "é-1-1",
            "26-01-02",
            "2026-01-01 0010",
        ] {
            assert!(text.parse::<Timestamp>().is_err(), "{text}");
        }
    }
}
