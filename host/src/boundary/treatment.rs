//! Decides, for a table as the stream describes it, whether it is watched and what must be concealed.
//!
//! The stream names columns but does not number them, and the catalogs may be ahead of it. Where
//! the two leave doubt about which column is the sensitive one, every candidate is concealed.

use super::Scope;
use super::fingerprint::KnownTable;
use crate::evidence::assemble::{Relation, Treatment};
use crate::evidence::builder::Standing;

pub fn decide(relation: &Relation, known: Option<&KnownTable>, scope: &Scope) -> Treatment {
    let name = relation.name.to_string();
    let root = known.and_then(|known| known.root.clone()).filter(|root| scope.watches(root));
    let key = known.map(|known| known.key.clone()).unwrap_or_default();
    let names: Vec<_> = relation.columns.iter().map(|column| column.column.name.as_str()).collect();
    // By parts, or `"a.b".c` would pass for `a."b.c"`.
    if root.is_none() && !scope.watched_and_ledger().any(|table| table == relation.name) {
        return Treatment {
            standing: Standing::Unwatched,
            root,
            key,
            sensitive: vec![true; names.len()],
        };
    }
    let configured: Vec<_> = scope.sensitive_in(&name, root.as_deref()).collect();
    let sensitive = sensitive_columns(&names, &configured, known);
    Treatment { standing: Standing::Watched, root, key, sensitive }
}

fn sensitive_columns(names: &[&str], configured: &[&str], known: Option<&KnownTable>) -> Vec<bool> {
    let secret: Vec<u16> = known.iter().flat_map(|known| known.sensitive.keys().copied()).collect();
    let attnum = |name: &str| Some(known?.columns.get(name)?.attnum);
    let attnums: Vec<_> = names.iter().map(|name| attnum(name)).collect();
    let untraceable = configured.iter().any(|name| !names.contains(name) && attnum(name).is_none());
    let reshuffled = !secret.is_empty() && !attnums.iter().flatten().is_sorted_by(|a, b| a < b);
    if untraceable || reshuffled {
        return vec![true; names.len()];
    }
    let is_sensitive = |position: usize| match attnums[position] {
        Some(attnum) => secret.contains(&attnum),
        // A name that no look saw: its neighbours bound which column it can be.
        None => {
            let after =
                attnums[..position].iter().flatten().next_back().map_or(0, |attnum| *attnum);
            let through =
                attnums[position..].iter().flatten().next().map_or(u16::MAX, |attnum| *attnum);
            secret.iter().any(|&attnum| after < attnum && attnum <= through)
        }
    };
    (0..names.len())
        .map(|position| configured.contains(&names[position]) || is_sensitive(position))
        .collect()
}
