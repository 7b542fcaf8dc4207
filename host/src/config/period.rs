//! A length of time as people write it.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// Such as `250ms`, `30s`, `1h 30m` or `90d`. Always above zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[derive(serde_with::SerializeDisplay, serde_with::DeserializeFromStr)]
pub struct Period(pub Duration);

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let exact = |span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours());
        (text.parse().and_then(exact).ok())
            .and_then(|signed| Duration::try_from(signed).ok())
            .filter(|duration| !duration.is_zero() && *duration <= LONGEST)
            .map(Self)
            .ok_or_else(|| {
                format!("`{text}` is not a length of time; write it like 500ms, 30s, 12h or 90d")
            })
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.0)
    }
}
