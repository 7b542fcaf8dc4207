//! The digests that stand in for sensitive values.

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::Value;

/// `sha256:` and the hash in hex, as records write every digest.
pub fn sha256_text(hash: &[u8]) -> String {
    format!("sha256:{}", hex::encode(hash))
}

pub fn sha256_of(bytes: &[u8]) -> String {
    sha256_text(&Sha256::digest(bytes))
}

/// Reads 64 hex digits, with or without `sha256:` before them.
pub fn parse_sha256(text: &str) -> Result<[u8; 32], String> {
    let mut hash = [0; 32];
    hex::decode_to_slice(text.strip_prefix("sha256:").unwrap_or(text), &mut hash)
        .map_err(|_| format!("`{text}` is not a SHA-256 hash, which has 64 hex digits"))?;
    Ok(hash)
}

pub fn hmac_sha256(key: &[u8]) -> Hmac<Sha256> {
    Hmac::new_from_slice(key).expect("HMAC takes a key of any length")
}

#[derive(Default, Clone)]
pub enum Concealer {
    #[default]
    Plain,
    Keyed {
        key_id: String,
        mac: Hmac<Sha256>,
    },
}

impl Concealer {
    pub fn keyed(key: &[u8]) -> Self {
        let mac = hmac_sha256(key);
        // Tells digests under different keys apart without saying anything of the key.
        let key_id =
            hex::encode(&mac.clone().chain_update("pgwitness key id").finalize().into_bytes()[..4]);
        Self::Keyed { key_id, mac }
    }

    pub fn key_id(&self) -> Option<&str> {
        match self {
            Self::Plain => None,
            Self::Keyed { key_id, .. } => Some(key_id),
        }
    }

    pub fn digest(&self, text: &[u8]) -> String {
        match self {
            Self::Plain => sha256_of(text),
            Self::Keyed { key_id, mac } => {
                let tag = mac.clone().chain_update(text).finalize().into_bytes();
                format!("hmac-sha256:{key_id}:{}", hex::encode(tag))
            }
        }
    }

    pub fn conceal<'a>(&self, value: Value<'a>) -> Value<'a> {
        match value {
            Value::Text(text) => Value::Sensitive(self.digest(text.as_bytes()).into()),
            Value::Raw(bytes) => Value::Sensitive(self.digest(&bytes).into()),
            other => other,
        }
    }
}
