//! A webhook, signed as Standard Webhooks specifies.

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, Mac};
use sha2::Sha256;

use super::http::Endpoint;
use super::{Alert, Sink, Undelivered};
use crate::config::EnvText;
use crate::evidence::Time;
use crate::evidence::conceal::hmac_sha256;

const MIN_SECRET_BYTES: usize = 16;

pub struct Webhook {
    endpoint: Endpoint,
    mac: Hmac<Sha256>,
}

impl Webhook {
    pub fn new(endpoint: Endpoint, secret: &EnvText) -> Result<Self> {
        let secret = secret.resolve("secret")?;
        let key = STANDARD
            .decode(secret.trim().trim_start_matches("whsec_"))
            .ok()
            .filter(|key| key.len() >= MIN_SECRET_BYTES);
        let key = key.context("its secret must be whsec_ and 16 or more bytes in base64; make one with `echo whsec_$(openssl rand -base64 32)`")?;
        Ok(Self { endpoint, mac: hmac_sha256(&key) })
    }

    fn post(&self, id: &str, body: &str) -> Result<(), Undelivered> {
        let seconds = (Time::now().unix_micros() / 1_000_000).to_string();
        let mac = self.mac.clone().chain_update(format!("{id}.{seconds}.{body}"));
        let signature = format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()));
        let headers = [
            ("webhook-id", id),
            ("webhook-timestamp", &seconds),
            ("webhook-signature", &signature),
        ];
        self.endpoint.post(&headers, body)
    }
}

impl Sink for Webhook {
    fn capacity(&self) -> usize {
        1
    }

    fn deliver(&mut self, alerts: &[Alert]) -> Result<(), Undelivered> {
        alerts.iter().try_for_each(|alert| self.post(&alert.id, &alert.json()))
    }

    fn deliver_head(&mut self, id: &str, json: &str) -> Result<(), Undelivered> {
        self.post(id, json)
    }
}
