//! A delivery that failed, and what is to become of its alerts.

use std::time::Duration;

const GONE: u16 = 410;
/// They fault what was sent.
const ABOUT_THE_ALERT: [u16; 4] = [400, 413, 415, 422];
/// They ask for patience.
const ABOUT_THE_MOMENT: [u16; 6] = [408, 425, 429, 502, 503, 504];
const TRIES_OF_A_FAULTED_ALERT: u32 = 3;
const TRIES_BEFORE_THE_NEXT: u32 = 6;

pub struct Undelivered {
    /// Without the URL, which may be a secret.
    pub cause: String,
    pub retry_after: Option<Duration>,
    pub refusal: Option<Refusal>,
}

/// An HTTP server's answer.
pub struct Refusal {
    pub status: u16,
    /// Its own words, which may quote the alert, and so stay out of the log.
    pub reason: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Remedy {
    TryAgain,
    /// If the receiver takes a later alert and still refuses this, the fault is with this.
    TryTheNext,
    SetAside,
    SetAllAside,
}

impl From<String> for Undelivered {
    fn from(cause: String) -> Self {
        Self { cause, retry_after: None, refusal: None }
    }
}

impl Undelivered {
    /// `refusals` counts this one and those in a row before it.
    pub fn remedy(&self, refusals: u32) -> Remedy {
        match self.refusal.as_ref().map(|refusal| refusal.status) {
            None => Remedy::TryAgain,
            Some(GONE) => Remedy::SetAllAside,
            Some(status) if ABOUT_THE_MOMENT.contains(&status) => Remedy::TryAgain,
            Some(status)
                if ABOUT_THE_ALERT.contains(&status) && refusals >= TRIES_OF_A_FAULTED_ALERT =>
            {
                Remedy::SetAside
            }
            Some(_) if refusals >= TRIES_BEFORE_THE_NEXT => Remedy::TryTheNext,
            Some(_) => Remedy::TryAgain,
        }
    }

    pub fn with_reason(&self) -> String {
        match self.refusal.as_ref().filter(|refusal| !refusal.reason.is_empty()) {
            Some(refusal) => format!("{}: {}", self.cause, refusal.reason),
            None => self.cause.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_answer_about_the_alert_sets_it_aside() {
        let remedy = |status, refusals| {
            let refusal = Some(Refusal { status, reason: String::new() });
            Undelivered { refusal, ..String::new().into() }.remedy(refusals)
        };
        assert_eq!(remedy(410, 1), Remedy::SetAllAside);
        assert_eq!([remedy(422, 2), remedy(422, 3)], [Remedy::TryAgain, Remedy::SetAside]);
        assert_eq!([remedy(500, 5), remedy(401, 6)], [Remedy::TryAgain, Remedy::TryTheNext]);
        assert_eq!(remedy(429, 99), Remedy::TryAgain);
        assert_eq!(Undelivered::from(String::new()).remedy(99), Remedy::TryAgain);
    }
}
