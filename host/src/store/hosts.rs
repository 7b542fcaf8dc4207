//! The hosts that share a database of stores, as each of them and `status` see them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Clone)]
pub struct Host {
    /// Its machine and its process.
    pub name: String,
    pub is_this: bool,
    /// The connectors whose leases it holds.
    pub holds: BTreeSet<String>,
    /// Those that it would run. A command has none.
    pub offers: BTreeMap<String, Offer>,
}

/// How a host would run a connector.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Offer {
    /// Digests.
    pub config: String,
    pub plugins: String,
    /// It cannot reach the watched database.
    pub is_cut_off: bool,
}

impl Offer {
    /// What is not the same in the two.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        match (self.config == other.config, self.plugins == other.plugins) {
            (true, true) => None,
            (false, true) => Some("configs"),
            (true, false) => Some("plugins"),
            (false, false) => Some("configs and plugins"),
        }
    }
}

/// Says so if a takeover would change how the connector is witnessed.
pub fn disagreement(hosts: &[Host], connector: &str) -> Option<String> {
    let mut offers =
        hosts.iter().filter_map(|host| Some((&host.name, host.offers.get(connector)?)));
    let (first, offer) = offers.next()?;
    let (second, what) = offers.find_map(|(name, other)| Some((name, offer.difference(other)?)))?;
    Some(format!(
        "the {what} of the hosts {first} and {second} differ, so a takeover would change what is \
         checked; give them the same folder"
    ))
}
