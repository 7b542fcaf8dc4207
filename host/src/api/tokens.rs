//! The bearer tokens, and what each may do.

use anyhow::{Context, Result, ensure};
use axum::http::{HeaderMap, StatusCode, header};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::reply::Refusal;

const MIN_TOKEN_BYTES: usize = 16;
const HOW_TO_MAKE: &str = "make one with `openssl rand -hex 32`";

/// Each can do all that those before it can.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Power {
    Verdicts,
    Read,
    Everything,
}

impl Power {
    fn variable(self) -> &'static str {
        match self {
            Self::Verdicts => "PGWITNESS_VERDICT_TOKEN",
            Self::Read => "PGWITNESS_READ_TOKEN",
            Self::Everything => "PGWITNESS_API_TOKEN",
        }
    }

    pub(super) fn require(self, needed: Self) -> Result<(), Refusal> {
        if self >= needed {
            return Ok(());
        }
        let cause = format!("{} cannot do this; send {}", self.variable(), needed.variable());
        Err(Refusal(StatusCode::FORBIDDEN, cause))
    }
}

/// As hashes, so that not even a token's length shows in the timing.
pub struct Tokens(Vec<([u8; 32], Power)>);

impl Tokens {
    /// Fails if none is set.
    pub fn from_environment() -> Result<Self> {
        Self::if_any_is_set()?.with_context(|| {
            format!(
                "serving needs a bearer token of {MIN_TOKEN_BYTES} or more characters in {} or {}; {HOW_TO_MAKE}",
                Power::Everything.variable(),
                Power::Read.variable()
            )
        })
    }

    pub fn if_any_is_set() -> Result<Option<Self>> {
        let mut tokens: Vec<([u8; 32], Power)> = Vec::new();
        for power in [Power::Everything, Power::Read, Power::Verdicts] {
            let (variable, token) = (power.variable(), std::env::var(power.variable()));
            let Some(token) = token.as_deref().ok().map(str::trim).filter(|it| !it.is_empty())
            else {
                continue;
            };
            ensure!(
                token.len() >= MIN_TOKEN_BYTES,
                "serving needs a bearer token of {MIN_TOKEN_BYTES} or more characters in {variable}; {HOW_TO_MAKE}"
            );
            let hash = Sha256::digest(token).into();
            ensure!(
                tokens.iter().all(|(other, _)| *other != hash),
                "{variable} is the same as a token with more power; {HOW_TO_MAKE}"
            );
            tokens.push((hash, power));
        }
        Ok((!tokens.is_empty()).then_some(Self(tokens)))
    }

    pub fn only(token: &str, power: Power) -> Self {
        Self(vec![(Sha256::digest(token).into(), power)])
    }

    pub(super) fn hash_of(&self, power: Power) -> Option<&[u8]> {
        self.0.iter().find(|(_, other)| *other == power).map(|(hash, _)| &hash[..])
    }

    pub(super) fn power_in(&self, headers: &HeaderMap) -> Result<Power, Refusal> {
        let authorization = headers.get(header::AUTHORIZATION);
        let sent = authorization.and_then(|value| value.to_str().ok()?.split_once(' '));
        let sent = sent.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let known = sent.and_then(|(_, token)| {
            let sent = Sha256::digest(token.trim());
            self.0.iter().find(|(hash, _)| sent[..].ct_eq(hash).into())
        });
        known.map(|(_, power)| *power).ok_or_else(|| {
            let variable = Power::Everything.variable();
            let cause = format!(
                "send the host's {variable}, or another of its tokens, as `Authorization: Bearer …`"
            );
            Refusal(StatusCode::UNAUTHORIZED, cause)
        })
    }
}
