//! A connector's config: one watched database.

mod edit;
mod env_text;
pub mod period;
mod sensitive_list;
mod signing;
pub mod sink;
pub mod starter;
pub mod toml_file;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use toml::Spanned;

pub use edit::ListChanges;
pub use env_text::EnvText;
pub use sensitive_list::SensitiveList;
pub use signing::SigningConfig;

use self::period::Period;
use self::sink::SinkConfig;
use self::toml_file::TomlFile;
use crate::boundary::Scope;
use crate::evidence::assemble::Options;
use crate::evidence::boundary::MAX_MIRRORED_TABLES;
use crate::evidence::builder::{DEFAULT_MAX_IMAGES, Overflow};
use crate::evidence::conceal::{Concealer, sha256_of};
use crate::evidence::name::{LEDGER, TableName};
use crate::evidence::spool::Spools;
use crate::text;

const CONNECTORS_DIR: &str = "connectors";
const DEFAULT_PUBLICATION: &str = "deedglass_pub";
const MAX_MAX_IMAGES: usize = 100_000;
const DEFAULT_MAX_KEPT_MIB: u64 = 4096;
/// The WIT counts a table's changes in 32 bits.
const MAX_MAX_KEPT_MIB: u64 = 65_536;
const MAX_SLOT_NAME_BYTES: usize = 63;
const MIN_KEY_BYTES: usize = 16;
const STORE_SCHEMA: &str = "pgwitness_store";

/// Where a connector's config is, and the name that its store and records go by.
#[derive(Debug, Clone)]
pub struct Connector {
    pub id: String,
    pub path: PathBuf,
}

impl Connector {
    /// From a name, which stands for `connectors/NAME.toml`, or a path.
    pub fn named(name: &str) -> Result<Self> {
        let is_path = name.contains('/') || name.ends_with(".toml");
        let path = if is_path {
            name.into()
        } else {
            Path::new(CONNECTORS_DIR).join(format!("{name}.toml"))
        };
        let id = path.file_stem().and_then(|stem| stem.to_str());
        let id = id.filter(|id| !id.starts_with('.') && !id.contains(char::is_control));
        let id =
            id.with_context(|| format!("`{name}` is neither a connector's name nor its file"))?;
        Ok(Self { id: id.to_owned(), path })
    }

    /// Every connector in the usual folder.
    pub fn all() -> Result<Vec<Self>> {
        let entries = std::fs::read_dir(CONNECTORS_DIR).into_iter().flatten().flatten();
        let mut names: Vec<_> =
            entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.retain(|name| name.ends_with(".toml") && !name.starts_with('.'));
        names.sort();
        names.iter().map(|name| Self::named(&format!("{CONNECTORS_DIR}/{name}"))).collect()
    }

    pub fn read(&self) -> Result<String> {
        if !self.path.exists() {
            let known = Self::all()?;
            let nearest = text::suggestion(&self.id, known.iter().map(|known| &*known.id));
            bail!(
                "there is no config {}{nearest}; `pgwitness connector new` writes one",
                self.path.display()
            );
        }
        text::read_file(&self.path)
    }

    /// Read apart from the rest, so that a mistake elsewhere does not hide where the store is.
    pub fn store_url(&self) -> Result<Option<EnvText>> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Only {
            store: Store,
        }
        #[derive(Default, Deserialize)]
        struct Store {
            url: Option<EnvText>,
        }
        Ok(TomlFile { path: &self.path, text: &self.read()? }.parse::<Only>()?.store.url)
    }

    /// The config, if it is fit to run with.
    pub fn load(&self) -> Result<Config> {
        Config::parse(self, &self.read()?)?.runnable()
    }
}

/// The default stands in for one that is not at hand, where a store is only read.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Config {
    pub id: String,
    pub path: PathBuf,
    pub witness_dsn: EnvText,
    pub scope: Scope,
    pub slot: String,
    pub max_images: usize,
    max_kept_mib: u64,
    pub message_prefixes: Vec<String>,
    sensitive_key: Option<EnvText>,
    pub look_interval: Duration,
    pub failover: bool,
    pub store_url: Option<EnvText>,
    pub retention: Option<Duration>,
    pub signing: Option<SigningConfig>,
    pub sinks: Vec<SinkConfig>,
    /// Of what hosts that share a store should have alike.
    pub digest: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    witness_dsn: EnvText,
    #[serde(default)]
    writable_tables: Vec<Spanned<String>>,
    #[serde(default)]
    service_roles: Vec<Spanned<String>>,
    witness: WitnessSection,
    #[serde(default)]
    store: StoreSection,
    #[serde(default)]
    sinks: Vec<Spanned<sink::SinkSection>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WitnessSection {
    watched_tables: Spanned<Vec<Spanned<String>>>,
    #[serde(default)]
    sensitive_columns: Vec<Spanned<String>>,
    sensitive_key: Option<Spanned<EnvText>>,
    publication: Option<Spanned<String>>,
    slot: Option<Spanned<String>>,
    max_images: Option<Spanned<usize>>,
    #[serde(default)]
    message_prefixes: Vec<String>,
    look_interval: Option<Period>,
    #[serde(default)]
    ddl_log: bool,
    #[serde(default)]
    maintenance_roles: Vec<Spanned<String>>,
    #[serde(default)]
    keep_all_changes: bool,
    max_kept_mib: Option<Spanned<u64>>,
    #[serde(default)]
    mirrored_tables: Vec<Spanned<String>>,
    #[serde(default)]
    failover: bool,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoreSection {
    url: Option<EnvText>,
    retention: Option<Period>,
    signing_key: Option<Spanned<EnvText>>,
    #[serde(default)]
    former_keys: Vec<Spanned<String>>,
    heartbeat: Option<Spanned<Period>>,
}

impl Config {
    /// Reads a config that may still be unfit to run with, as `check` needs to.
    pub fn parse(connector: &Connector, text: &str) -> Result<Self> {
        let source = TomlFile { path: &connector.path, text };
        let File { witness_dsn, writable_tables, service_roles, witness, store, sinks } =
            source.parse()?;
        let max_images = source.checked(witness.max_images, |&count| {
            (count > MAX_MAX_IMAGES).then(|| format!("max_images can be {MAX_MAX_IMAGES} at most"))
        })?;
        let max_kept_mib = source.checked(witness.max_kept_mib, |size| {
            let is_allowed = (1..=MAX_MAX_KEPT_MIB).contains(size);
            (!is_allowed).then(|| format!("max_kept_mib takes 1 to {MAX_MAX_KEPT_MIB}"))
        })?;
        let watched = watched_tables(&source, &witness.watched_tables)?;
        let sensitive_key = source.checked(witness.sensitive_key, |key| {
            let advice = "sensitive_key must come from the environment: write \"${VARIABLE}\"";
            key.sole_variable().is_none().then(|| advice.to_owned())
        })?;
        let plain_name = |key: &'static str| {
            move |name: &String| {
                let plain = !name.is_empty() && *name == slot_safe(name);
                (!plain).then(|| format!("{key} takes 1 to 63 lower-case letters, digits and `_`"))
            }
        };
        let publication = source.checked(witness.publication, plain_name("publication"))?;
        let slot = source.checked(witness.slot, plain_name("slot"))?;
        let signing =
            SigningConfig::read(&source, store.signing_key, store.former_keys, store.heartbeat)?;
        Ok(Self {
            id: connector.id.clone(),
            path: connector.path.clone(),
            witness_dsn,
            scope: Scope {
                publication: publication.unwrap_or_else(|| DEFAULT_PUBLICATION.into()),
                mirrored: mirrored_tables(&source, &witness.mirrored_tables, &watched)?,
                watched,
                keeps_all_changes: witness.keep_all_changes,
                writable: source.names(&writable_tables)?,
                sensitive: source.names(&witness.sensitive_columns)?,
                service_roles: roles(&source, "service_roles", service_roles)?,
                ddl_log: witness.ddl_log,
                maintenance_roles: roles(&source, "maintenance_roles", witness.maintenance_roles)?,
            },
            slot: slot.unwrap_or_else(|| slot_safe(&format!("pgwitness_{}", connector.id))),
            max_images: max_images.unwrap_or(DEFAULT_MAX_IMAGES),
            max_kept_mib: max_kept_mib.unwrap_or(DEFAULT_MAX_KEPT_MIB),
            message_prefixes: witness.message_prefixes,
            sensitive_key,
            look_interval: witness.look_interval.map_or(Duration::from_secs(1), |period| period.0),
            failover: witness.failover,
            store_url: store.url,
            digest: digest_of(source.parse()?),
            retention: store.retention.map(|period| period.0),
            sinks: sink::read_all(&source, sinks, signing.as_ref())?,
            signing,
        })
    }

    pub fn runnable(self) -> Result<Self> {
        match self.scope.unwatched_writable() {
            Some(problem) => bail!("{}: {problem}", self.path.display()),
            None => Ok(self),
        }
    }

    /// Reads the key from the environment, if there is one.
    pub fn assembly(&self) -> Result<Options> {
        let concealer =
            self.sensitive_key.as_ref().map_or(Ok(Concealer::Plain), keyed_concealer)?;
        let message_prefixes = self.message_prefixes.clone();
        Ok(Options { max_images: self.max_images, overflow: None, message_prefixes, concealer })
    }

    /// The same, for a stream, which keeps what the config asks for past `max_images`.
    pub fn assembly_with(&self, spools: &Spools) -> Result<Options> {
        let overflow = Overflow {
            keeps_all: self.scope.keeps_all_changes,
            mirrored: self.scope.mirrored.iter().map(ToString::to_string).collect(),
            max_bytes: self.max_kept_mib << 20,
            spools: Some(spools.clone()),
        };
        let overflow = Some(overflow).filter(|it| it.keeps_all || !it.mirrored.is_empty());
        Ok(Options { overflow: overflow.map(Arc::new), ..self.assembly()? })
    }

    pub fn dsn(&self) -> Result<String> {
        self.witness_dsn.resolve("witness_dsn").map_err(|error| {
            let logins = format!(".pgwitness/{}.env", self.id);
            let advice = if Path::new(&logins).exists() {
                format!(", or load the file that `init --apply` wrote: set -a; . {logins}")
            } else {
                ". It is a DSN for deedglass_witness; `init --apply` saves one only when it creates \
                 that role, which all of a cluster's databases share"
                    .into()
            };
            anyhow!("{}: {error}{advice}", self.path.display())
        })
    }
}

/// Each machine may have its own way to the databases, and neither comments nor layout count.
fn digest_of(mut file: toml::Table) -> String {
    file.remove("witness_dsn");
    file.get_mut("store").and_then(|store| store.as_table_mut()?.remove("url"));
    sha256_of(&serde_json_canonicalizer::to_vec(&file).unwrap_or_default())
}

fn keyed_concealer(key: &EnvText) -> Result<Concealer> {
    let key = key.resolve("witness.sensitive_key")?;
    if key.len() < MIN_KEY_BYTES {
        bail!(
            "witness.sensitive_key is shorter than {MIN_KEY_BYTES} bytes; make one with \
             `openssl rand -hex 32`"
        );
    }
    Ok(Concealer::keyed(key.as_bytes()))
}

/// The nearest name that Postgres allows a slot.
fn slot_safe(name: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' };
    name.chars().map(safe).take(MAX_SLOT_NAME_BYTES).collect()
}

/// Spelt as in a DSN, with no quoting.
fn roles(source: &TomlFile<'_>, key: &str, list: Vec<Spanned<String>>) -> Result<Vec<String>> {
    let mut roles = std::collections::BTreeSet::new();
    for role in list {
        roles.extend(source.checked(Some(role), |name| {
            let is_special =
                name == "public" || name.starts_with("deedglass_") || name.contains('\0');
            is_special.then(|| format!("{key} takes the application's own logins"))
        })?);
    }
    Ok(roles.into_iter().collect())
}

fn mirrored_tables(
    source: &TomlFile<'_>,
    list: &[Spanned<String>],
    watched: &[TableName],
) -> Result<Vec<TableName>> {
    if let Some(surplus) = list.get(MAX_MIRRORED_TABLES) {
        let problem = format!("at most {MAX_MIRRORED_TABLES} tables can be mirrored; list fewer");
        return Err(source.error_at(surplus.span(), &problem));
    }
    for typed in list {
        if let Ok(table) = typed.get_ref().parse::<TableName>()
            && !watched.contains(&table)
        {
            let problem =
                format!("{} is mirrored but not watched; add it to watched_tables", table.typed());
            return Err(source.error_at(typed.span(), &problem));
        }
    }
    source.names(list)
}

fn watched_tables(
    source: &TomlFile<'_>,
    list: &Spanned<Vec<Spanned<String>>>,
) -> Result<Vec<TableName>> {
    let mut tables: Vec<TableName> = source.names(list.get_ref())?;
    // The ledger is always watched.
    tables.retain(|table| table.to_string() != LEDGER);
    if tables.is_empty() {
        return Err(
            source.error_at(list.span(), "watched_tables is empty; name at least one table")
        );
    }
    if let Some(table) = tables.iter().find(|table| table.schema == STORE_SCHEMA) {
        let problem = format!(
            "{} is part of a store, and storing a change to it would change it again; take it out",
            table.typed()
        );
        return Err(source.error_at(list.span(), &problem));
    }
    let mut by_record_name = std::collections::HashMap::new();
    for table in &tables {
        if let Some(other) = by_record_name.insert(table.to_string(), table) {
            let (first, second) = (other.typed(), table.typed());
            let problem =
                format!("{first} and {second} would both be recorded as {table}; rename one");
            return Err(source.error_at(list.span(), &problem));
        }
    }
    Ok(tables)
}
