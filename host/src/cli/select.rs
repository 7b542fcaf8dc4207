//! Which connector a command is about.

use anyhow::{Result, bail};

use super::Common;
use crate::config::{Config, Connector};
use crate::query::Location;

#[derive(clap::Args)]
pub struct Select {
    /// A name, for connectors/NAME.toml, or a config's path. Needed only if there are several
    #[arg(long, short, value_name = "NAME")]
    pub connector: Option<String>,
}

/// Every connector that has a config or, failing that, a store.
pub fn known(common: &Common) -> Result<Vec<Connector>> {
    let mut all = Connector::all()?;
    if all.is_empty() {
        all = Location::connectors_in(&common.data_dir)
            .iter()
            .map(|name| Connector::named(name))
            .collect::<Result<_>>()?;
    }
    if all.is_empty() {
        bail!(
            "there is no config in connectors/; pass --connector, or write one with `pgwitness connector new NAME`"
        );
    }
    Ok(all)
}

impl Select {
    pub fn connector(&self, common: &Common) -> Result<Connector> {
        if let Some(name) = &self.connector {
            return Connector::named(name);
        }
        match <[_; 1]>::try_from(known(common)?) {
            Ok([only]) => Ok(only),
            Err(all) => {
                let names = crate::text::first_few(all.iter().map(|connector| &connector.id), ", ");
                bail!("there are several connectors ({names}); pick one with --connector")
            }
        }
    }

    pub fn location(&self, common: &Common) -> Result<Location> {
        Location::of(&self.connector(common)?, &common.data_dir)
    }

    /// For a search, which only needs it to find what is sensitive.
    pub fn config_at_hand(&self, common: &Common) -> Option<Config> {
        config_if_valid(&self.connector(common).ok()?).ok()
    }
}

/// For commands that read a store, which they can do without the config.
pub fn config_if_valid(connector: &Connector) -> Result<Config> {
    Config::parse(connector, &connector.read()?)
}

/// Who gives an order, for the record.
pub fn named_or_user(name: Option<String>) -> String {
    name.or(std::env::var("USER").ok()).unwrap_or("an unnamed user".into())
}
