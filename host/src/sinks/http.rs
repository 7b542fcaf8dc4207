//! Posts JSON to a URL that may itself be a secret.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

use super::{Refusal, Undelivered, proxy};
use crate::config::EnvText;
use crate::text;

/// A longer `Retry-After` is taken for a mistake.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

const MAX_BODY_BYTES: u64 = 64 << 10;
const REASON_BYTES: usize = 200;

pub struct Endpoint {
    agent: Agent,
    url: Uri,
}

/// With the system's certificates and proxy.
pub fn agent_for(url: &Uri, timeout: Duration) -> Result<ConfigBuilder<AgentScope>> {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(crate::pg::crypto_provider());
    Ok((Agent::config_builder())
        .timeout_global(Some(timeout))
        .proxy(proxy::for_url(url)?)
        .user_agent(concat!("pgwitness/", env!("CARGO_PKG_VERSION")))
        .tls_config(tls.build()))
}

impl Endpoint {
    pub fn new(url: &EnvText, timeout: Duration) -> Result<Self> {
        let usable =
            |url: &Uri| matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some();
        let url: Uri = url
            .resolve("url")?
            .parse()
            .ok()
            .filter(usable)
            .context("its url must be an http:// or https:// URL")?;
        // A redirect would take row values somewhere that nobody configured.
        let config = agent_for(&url, timeout)?.http_status_as_error(false).max_redirects(0);
        Ok(Self { agent: config.build().into(), url })
    }

    pub(super) fn post(&self, headers: &[(&str, &str)], json: &str) -> Result<(), Undelivered> {
        let request = self.agent.post(&self.url).content_type("application/json");
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let mut response = request.send(json).map_err(|error| match error {
            ureq::Error::BadUri(_) => "the url is not valid".to_owned(),
            error => format!("the request failed: {error}"),
        })?;
        // Read, so that the connection can be used again.
        let body = response.body_mut().with_config().limit(MAX_BODY_BYTES).read_to_vec();
        if response.status().is_success() {
            return Ok(());
        }
        let retry_after = response
            .headers()
            .get("retry-after")
            .and_then(|value| retry_after(value.to_str().ok()?));
        Err(Undelivered {
            cause: format!("the server answered {}", response.status()),
            retry_after,
            refusal: Some(Refusal {
                status: response.status().as_u16(),
                reason: self.reason_in(&body.unwrap_or_default()),
            }),
        })
    }

    /// Servers often repeat the path that they were asked for.
    fn reason_in(&self, body: &[u8]) -> String {
        let mut reason = String::from_utf8_lossy(body).trim().to_owned();
        for secret in [self.url.path(), self.url.query().unwrap_or_default()] {
            if secret.len() > 1 {
                reason = reason.replace(secret.trim_start_matches('/'), "…");
            }
        }
        text::shortened(&reason, REASON_BYTES).into_owned()
    }
}

fn retry_after(value: &str) -> Option<Duration> {
    let until_date =
        || httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok();
    value
        .trim()
        .parse()
        .ok()
        .map(Duration::from_secs)
        .or_else(until_date)
        .map(|wait| wait.min(LONGEST_RETRY_AFTER))
}
