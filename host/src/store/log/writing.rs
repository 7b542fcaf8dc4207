//! How a writer takes up a key, changes it, or goes on without.

use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use super::not_as_signed;
use super::signer::{News, Signer, alerting};
use super::tree::Tree;
use crate::config::sink::SinkConfig;
use crate::config::{Config, SigningConfig};
use crate::evidence::Time;
use crate::evidence::record::Event;
use crate::evidence::signed::{Keyring, SigningKey, Unopened};
use crate::evidence::verify::{Against, Fault};
use crate::store::error::StoreError;
use crate::store::prune::Cutoff;
use crate::store::view::View;
use crate::store::writer::Writer;

const PRUNE_TITLE: &str = "pgwitness prune order 1";

impl Writer {
    /// For a host, at its start and at each new config.
    pub fn sign_as(&mut self, config: &Config) -> Result<()> {
        let Some(signing) = &config.signing else {
            self.stop_signing(&config.sinks);
            return Ok(());
        };
        let key = signing.key()?;
        let signer = self.take_key(&signing.keyring(&key), key)?;
        signer.heartbeat = signing.heartbeat;
        signer.sinks.clone_from(&config.sinks);
        Ok(())
    }

    /// For a command, which neither starts nor stops the signing.
    pub fn go_on_signing(&mut self, config: Option<&Config>) -> Result<()> {
        let Some(tree) = self.sealer.tree.as_ref().filter(|tree| !tree.log.is_stopped) else {
            return Ok(());
        };
        let (key, signing, config) = key_in(config)?;
        if let Err(Unopened::OtherKey(other)) = tree.log.head.open(&signing.keyring(&key)) {
            bail!(
                "it is signed by {other}, and store.signing_key is {}; export the right key, or \
                 start the host to change it",
                key.verifier().label()
            );
        }
        self.sign_as(config)?;
        if self.signer.as_ref().is_some_and(Signer::must_replant) {
            // So that a prune after it is signed.
            self.commit()?;
        }
        Ok(())
    }

    /// `keys` are those whose heads it may build upon.
    pub(in crate::store) fn take_key(
        &mut self,
        keys: &Keyring,
        key: SigningKey,
    ) -> Result<&mut Signer, StoreError> {
        let mut signer = match self.signer.take() {
            Some(signer) => signer,
            None => Signer::new(key.clone(), self.news_on_start(keys, &key)?),
        };
        if signer.key.verifier() != key.verifier() {
            signer.key = key;
            signer.news.get_or_insert(News::Rotate);
        }
        Ok(self.signer.insert(signer))
    }

    pub(super) fn stop_signing(&mut self, sinks: &[SinkConfig]) {
        self.signer = None;
        let Some(tree) = self.sealer.tree.as_mut().filter(|tree| !tree.log.is_stopped) else {
            return;
        };
        tree.log.is_stopped = true;
        let event = Event::new(Time::now(), Event::POLICY_WEAKENED, Event::SIGNING_STOPPED.into());
        self.add(alerting(event, sinks, &self.store.connector));
        self.has_new_alerts = true;
    }

    /// Holds the store against its last head. `None` if that log can simply go on.
    fn news_on_start(&self, keys: &Keyring, key: &SigningKey) -> Result<Option<News>, StoreError> {
        let Some(tree) = &self.sealer.tree else {
            return self.require_sound().map(|()| Some(News::Start));
        };
        let (stamp, signed_by) = match tree.log.head.open(keys) {
            Ok(opened) => opened,
            Err(Unopened::OtherKey(other)) => {
                let why = format!(
                    "the last head is signed by {other}, which is not among store.former_keys"
                );
                return self.require_sound().map(|()| Some(News::Replant(why)));
            }
            Err(_) => return Err(not_as_signed("its head")),
        };
        let head = self.sealer.head();
        if stamp.last.n < head.n {
            self.require_sound()?;
            return Ok(Some(
                match stamp.bearings.pruned_through == tree.log.bearings.pruned_through {
                    true => News::Restart(
                        "records were stored without the key".into(),
                        Some(stamp.last.n),
                    ),
                    false => News::Replant("records were pruned without the key".into()),
                },
            ));
        }
        if stamp.state != tree.state {
            return Err(not_as_signed(
                "its place in the stream, or what it knows of the catalogs,",
            ));
        }
        let Tree { frontier, log, .. } = tree;
        if (stamp.last, stamp.tree.size, stamp.tree.root, stamp.bearings)
            != (head, frontier.size(), frontier.root(), log.bearings)
        {
            return Err(not_as_signed(format_args!("record {}, or one before it,", head.n)));
        }
        if self.store.backend.last_signed(keys) != Some(head) {
            let why = "the store may be a copy, or restored, or its writer died while it signed";
            return Ok(Some(News::Restart(why.into(), None)));
        }
        Ok((signed_by != key.verifier()).then_some(News::Rotate))
    }

    /// What no believed head covers is verified before it is signed.
    fn require_sound(&self) -> Result<(), StoreError> {
        if self.head_n() > 0 {
            tracing::info!("{}: verifying the store before signing it", self.store.connector);
        }
        match crate::store::verify(&self.store, Against::default())?.fault {
            Some(Fault { n, problem }) => Err(StoreError::Damaged(format!("record {n} {problem}"))),
            None => Ok(()),
        }
    }

    /// Whether it prunes only for a [`PruneOrder`].
    pub fn is_signing(&self) -> bool {
        self.signer.is_some()
    }

    /// `None` unless its own key signed it, for the log that it signs.
    pub fn open_prune_order(&self, note: &str) -> Option<PruneOrder> {
        let keys = Keyring(vec![self.signer.as_ref()?.key.verifier().clone()]);
        let order: PruneOrder = keys.open_json(PRUNE_TITLE, note).ok()?;
        (order.origin == self.sealer.tree.as_ref()?.origin).then_some(order)
    }
}

/// A request to prune, from someone who holds the signing key.
#[derive(Serialize, Deserialize)]
pub struct PruneOrder {
    origin: String,
    pub cutoff: Cutoff,
    /// The store's head then, so that posting it again later removes nothing more.
    pub last_n: u64,
}

impl PruneOrder {
    /// As a signed note. `None` if the store is not being signed.
    pub fn signed(
        view: &View<'_>,
        cutoff: Cutoff,
        config: Option<&Config>,
    ) -> Result<Option<String>> {
        let is_signed = view.log()?.is_some_and(|log| !log.is_stopped);
        is_signed.then(|| Self::signed_with(view, cutoff, &key_in(config)?.0)).transpose()
    }

    pub(super) fn signed_with(view: &View<'_>, cutoff: Cutoff, key: &SigningKey) -> Result<String> {
        let origin = view.log()?.unwrap_or_default().stamp()?.tree.origin;
        Ok(key.sign_json(PRUNE_TITLE, &Self { origin, cutoff, last_n: view.head()?.n }))
    }

    #[cfg(test)]
    pub(super) fn unsigned(cutoff: Cutoff, last_n: u64) -> Self {
        Self { origin: String::new(), cutoff, last_n }
    }
}

fn key_in(config: Option<&Config>) -> Result<(SigningKey, &SigningConfig, &Config)> {
    let Some((signing, config)) = config.and_then(|it| Some((it.signing.as_ref()?, it))) else {
        bail!(
            "it is signed, so this takes its key: use the connector's config, with store.signing_key"
        );
    };
    let key = signing.key().map_err(|error| anyhow!("it is signed, and {error:#}"))?;
    Ok((key, signing, config))
}
