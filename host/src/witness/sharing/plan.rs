//! Which host should hold each connector. Every host works out the same from the same list, so
//! none has to be in charge, and the leases keep a disagreement harmless.

use std::collections::{BTreeMap, BTreeSet};

use crate::store::hosts::Host;

/// By connector, an index into `hosts`.
pub fn placements(hosts: &[Host]) -> BTreeMap<&str, usize> {
    let connectors: BTreeSet<_> = hosts.iter().flat_map(|host| host.offers.keys()).collect();
    let (mut placed, mut loads, mut free) = (BTreeMap::new(), vec![0; hosts.len()], Vec::new());
    for connector in connectors.iter().map(|it| it.as_str()) {
        let has_other_way = able(hosts, connector).next().is_some();
        let is_cut_off =
            |at: &usize| hosts[*at].offers.get(connector).is_some_and(|it| it.is_cut_off);
        let holder = hosts.iter().position(|host| host.holds.contains(connector));
        match holder.filter(|at| !(is_cut_off(at) && has_other_way)) {
            Some(at) => {
                placed.insert(connector, at);
                loads[at] += 1;
            }
            None => free.push(connector),
        }
    }
    for connector in free {
        // If none reaches the database, one must still wait for it, and serve the store.
        let willing = (0..hosts.len()).filter(|at| hosts[*at].offers.contains_key(connector));
        let lightest = able(hosts, connector).min_by_key(|at| loads[*at]);
        if let Some(at) = lightest.or_else(|| willing.min_by_key(|at| loads[*at])) {
            placed.insert(connector, at);
            loads[at] += 1;
        }
    }
    for (connector, at) in &mut placed {
        // Spreading the load is no reason to change the policy.
        let own = hosts[*at].offers.get(*connector);
        let alike =
            able(hosts, connector).filter(|other| hosts[*other].offers.get(*connector) == own);
        if let Some(lighter) =
            alike.min_by_key(|it| loads[*it]).filter(|it| loads[*it] + 1 < loads[*at])
        {
            loads[*at] -= 1;
            loads[lighter] += 1;
            *at = lighter;
        }
    }
    placed
}

fn able<'a>(hosts: &'a [Host], connector: &'a str) -> impl Iterator<Item = usize> + 'a {
    let is_able =
        move |at: &usize| hosts[*at].offers.get(connector).is_some_and(|it| !it.is_cut_off);
    (0..hosts.len()).filter(is_able)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::hosts::Offer;

    /// Each connector is a letter.
    fn host(offers: &str, holds: &str) -> Host {
        let offers = offers.chars().map(|it| (it.to_string(), Offer::default())).collect();
        Host { offers, holds: holds.chars().map(String::from).collect(), ..Host::default() }
    }

    fn planned(hosts: &[Host]) -> Vec<String> {
        let placed = placements(hosts);
        let of = |host| placed.iter().filter(|(_, at)| **at == host).map(|(it, _)| *it).collect();
        (0..hosts.len()).map(of).collect()
    }

    #[test]
    fn the_free_go_to_the_lightest_that_offers_and_the_held_stay() {
        assert_eq!(planned(&[host("abc", "c"), host("abc", "")]), ["bc", "a"]);
        assert_eq!(planned(&[host("abc", ""), host("d", "")]), ["abc", "d"]);
        assert_eq!(planned(&[host("a", ""), host("a", "a")]), ["", "a"]);
        assert_eq!(planned(&[host("a", ""), host("", "a")]), ["", "a"], "a command holds it");
    }

    #[test]
    fn a_host_that_is_cut_off_gives_way_only_to_one_that_is_not() {
        let cut_off = |mut host: Host| {
            host.offers.values_mut().for_each(|offer| offer.is_cut_off = true);
            host
        };
        assert_eq!(planned(&[cut_off(host("ab", "ab")), host("ab", "")]), ["", "ab"]);
        assert_eq!(planned(&[cut_off(host("a", "")), cut_off(host("a", "a"))]), ["", "a"]);
        assert_eq!(planned(&[cut_off(host("a", ""))]), ["a"]);
    }

    #[test]
    fn nothing_moves_to_a_host_that_would_check_it_otherwise() {
        let mut other = host("ab", "");
        assert_eq!(planned(&[host("ab", "ab"), other.clone()]), ["b", "a"]);
        other.offers.values_mut().for_each(|offer| offer.plugins = "others".into());
        assert_eq!(planned(&[host("ab", "ab"), other]), ["ab", ""]);
    }

    #[test]
    fn following_the_plan_a_move_at_a_time_ends_evenly() {
        const ALL: &str = "abcdefghijklmnopq";
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut hosts = vec![host(ALL, ""); random.usize(1..6)];
            let (crowded, mut moves) = (random.usize(1..=hosts.len()), 0);
            for connector in ALL.chars() {
                hosts[random.usize(..crowded)].holds.insert(connector.into());
            }
            loop {
                let placed = placements(&hosts).into_iter().map(|(it, at)| (it.to_owned(), at));
                let due: Vec<_> =
                    placed.filter(|(it, at)| !hosts[*at].holds.contains(it)).collect();
                let Some((connector, at)) = random.choice(due) else { break };
                if !hosts.iter_mut().any(|host| host.holds.remove(&connector)) {
                    hosts[at].holds.insert(connector);
                }
                moves += 1;
                assert!(moves <= 3 * ALL.len(), "seed {seed}");
            }
            let loads = || hosts.iter().map(|host| host.holds.len());
            assert_eq!(loads().sum::<usize>(), ALL.len());
            assert!(loads().max().unwrap() - loads().min().unwrap() <= 1, "seed {seed}");
        }
    }
}
