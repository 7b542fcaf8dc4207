//! The cookie that a browser gets for a token, so that no script ever holds the token.
//!
//! It is signed with the token's hash, so it outlives a restart, and dies with the token.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow};
use axum::http::{HeaderMap, Method, StatusCode, header};
use hmac::Mac;
use subtle::ConstantTimeEq;

use super::reply::Refusal;
use super::tokens::{Power, Tokens};
use crate::evidence::Time;
use crate::evidence::conceal::hmac_sha256;

pub const CSRF_HEADER: &str = "x-csrf-token";
const LIFE: Duration = Duration::from_secs(12 * 3600);
const MAX_ENDED: usize = 100_000;

#[derive(Clone)]
pub struct Session {
    pub power: Power,
    /// To be sent back with each request that changes anything. No other site can read it.
    pub csrf: String,
    /// When it runs out, and a random number.
    id: (i64, u64),
}

pub struct Cookies {
    /// With the port, since a browser sends a host's cookies to all of its ports.
    name: String,
    is_tls: bool,
    /// The sessions that were signed out, with when each would have run out.
    ended: Mutex<HashMap<u64, i64>>,
}

fn tag(key: &[u8], purpose: &str, (until, number): (i64, u64)) -> String {
    let mac = hmac_sha256(key).chain_update(format!("pgwitness {purpose} {until} {number}"));
    hex::encode(mac.finalize().into_bytes())
}

fn is_same(one: &str, other: &str) -> bool {
    one.as_bytes().ct_eq(other.as_bytes()).into()
}

impl Cookies {
    pub fn new(port: u16, is_tls: bool) -> Self {
        Self { name: format!("pgwitness_{port}"), is_tls, ended: Mutex::default() }
    }

    /// Returns the value of `Set-Cookie` too.
    pub fn begin(
        &self,
        tokens: &Tokens,
        power: Power,
        request: &HeaderMap,
    ) -> Result<(Session, String)> {
        let key = tokens.hash_of(power).ok_or_else(|| anyhow!("there is no such token"))?;
        let id =
            (Time::now().plus(LIFE).unix_micros(), getrandom::u64().map_err(|it| anyhow!(it))?);
        let value = format!("{}.{}.{}", id.0, id.1, tag(key, "session", id));
        Ok((Session { power, csrf: tag(key, "csrf", id), id }, self.header(&value, LIFE, request)))
    }

    /// Returns the value of `Set-Cookie`.
    pub fn end(&self, session: Option<&Session>, request: &HeaderMap) -> String {
        let mut ended = self.ended.lock().unwrap_or_else(PoisonError::into_inner);
        ended.retain(|_, until| *until > Time::now().unix_micros());
        if let Some(Session { id: (until, number), .. }) =
            session.filter(|_| ended.len() < MAX_ENDED)
        {
            ended.insert(*number, *until);
        }
        self.header("", Duration::ZERO, request)
    }

    fn header(&self, value: &str, life: Duration, request: &HeaderMap) -> String {
        let is_behind_tls = request.get("x-forwarded-proto").is_some_and(|it| it == "https");
        let secure = if self.is_tls || is_behind_tls { "; Secure" } else { "" };
        let seconds = life.as_secs();
        format!(
            "{}={value}; Path=/v1; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}",
            self.name
        )
    }

    /// `None` unless the request has a cookie that is still good.
    pub fn session_in(&self, tokens: &Tokens, request: &HeaderMap) -> Option<Session> {
        let lines = request.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
        let cookies =
            lines.flat_map(|line| line.split(';')).filter_map(|it| it.trim().split_once('='));
        cookies
            .filter(|(name, _)| *name == self.name)
            .find_map(|(_, value)| self.read(tokens, value))
    }

    fn read(&self, tokens: &Tokens, value: &str) -> Option<Session> {
        let mut parts = value.splitn(3, '.');
        let id = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        let sent = parts.next()?;
        let is_ended =
            self.ended.lock().unwrap_or_else(PoisonError::into_inner).contains_key(&id.1);
        if is_ended || id.0 <= Time::now().unix_micros() {
            return None;
        }
        [Power::Everything, Power::Read].into_iter().find_map(|power| {
            let key =
                tokens.hash_of(power).filter(|key| is_same(sent, &tag(key, "session", id)))?;
            Some(Session { power, csrf: tag(key, "csrf", id), id })
        })
    }
}

impl Session {
    /// `SameSite` alone would let in a page on another port, or on a sibling domain.
    pub fn require_own_page(&self, method: &Method, request: &HeaderMap) -> Result<(), Refusal> {
        let site = request.get("sec-fetch-site");
        let is_own = site.is_none_or(|site| site == "same-origin" || site == "none");
        let sent = request.get(CSRF_HEADER).and_then(|it| it.to_str().ok());
        if is_own && (method.is_safe() || sent.is_some_and(|sent| is_same(sent, &self.csrf))) {
            return Ok(());
        }
        let cause =
            "a session's cookie counts only from the console's own page; send a bearer token";
        Err(Refusal(StatusCode::FORBIDDEN, cause.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_dies_with_its_time_and_with_its_token() {
        let (cookies, tokens) = (Cookies::new(1, false), Tokens::only("a token", Power::Read));
        let value =
            |until: i64, key: &[u8]| format!("{until}.7.{}", tag(key, "session", (until, 7)));
        let (key, now) = (tokens.hash_of(Power::Read).unwrap(), Time::now().unix_micros());
        let good = value(now + 60_000_000, key);
        assert!(cookies.read(&tokens, &good).is_some_and(|it| it.power == Power::Read));
        assert!(cookies.read(&tokens, &value(now - 1, key)).is_none());
        assert!(cookies.read(&tokens, &format!("9{good}")).is_none());
        assert!(cookies.read(&Tokens::only("another", Power::Read), &good).is_none());
    }
}
