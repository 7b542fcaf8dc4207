//! The keys of `[store]`: the one that signs, and those that did before.

use std::time::Duration;

use anyhow::{Context, Result};
use toml::Spanned;

use super::EnvText;
use super::period::Period;
use super::toml_file::TomlFile;
use crate::evidence::signed::{Keyring, SigningKey, VerifierKey};

const DEFAULT_HEARTBEAT: Duration = Duration::from_secs(10);
const SHORTEST_HEARTBEAT: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, PartialEq)]
pub struct SigningConfig {
    key: EnvText,
    former_keys: Vec<VerifierKey>,
    /// How often an unchanged head is signed again, and how often a sink is sent one.
    pub heartbeat: Duration,
}

impl SigningConfig {
    pub(super) fn read(
        source: &TomlFile<'_>,
        key: Option<Spanned<EnvText>>,
        former_keys: Vec<Spanned<String>>,
        heartbeat: Option<Spanned<Period>>,
    ) -> Result<Option<Self>> {
        let key = source.checked(key, |key| {
            let advice = "signing_key must come from the environment: write \"${VARIABLE}\"";
            key.sole_variable().is_none().then(|| advice.to_owned())
        })?;
        let former = former_keys.iter().map(|text| {
            text.get_ref().parse().map_err(|problem| source.error_at(text.span(), problem))
        });
        let former_keys = former.collect::<Result<_>>()?;
        let heartbeat = source.checked(heartbeat, |period| {
            (period.0 < SHORTEST_HEARTBEAT).then(|| "heartbeat takes 100ms or more".to_owned())
        })?;
        let heartbeat = heartbeat.map_or(DEFAULT_HEARTBEAT, |period| period.0);
        Ok(key.map(|key| Self { key, former_keys, heartbeat }))
    }

    /// From the environment.
    pub fn key(&self) -> Result<SigningKey> {
        SigningKey::parse(&self.key.resolve("store.signing_key")?).with_context(|| {
            format!(
                "store.signing_key reads {}, which does not hold a signing key; set it to what is \
                 in the file that `pgwitness keygen` wrote",
                self.key.sole_variable().unwrap_or_default()
            )
        })
    }

    /// Those whose heads may be built upon.
    pub fn keyring(&self, key: &SigningKey) -> Keyring {
        Keyring([key.verifier()].into_iter().chain(&self.former_keys).cloned().collect())
    }
}
