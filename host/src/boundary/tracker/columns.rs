//! Tells which column each name in a Relation message is.
//!
//! The stream names columns but does not number them. It does list them by rising number, numbers
//! are never reused, and a column whose catalog row has not changed cannot have had another name.
//! Every way to lay the list over what the looks allow is tried, and a name that lands on more than
//! one column is left with all of them.

use std::collections::HashMap;

use super::table::KnownTable;

/// Stands for any column that is newer than the latest look.
pub const UNSEEN: u16 = u16::MAX;

/// For each name, the numbers of the columns that it can be.
pub type Candidates = Vec<Vec<u16>>;

/// What else could have shaped the message.
#[derive(Debug, Clone, Copy)]
pub struct Doubts {
    /// The publication may have left columns out.
    pub narrowed: bool,
    /// No look has seen the DDL up to the commit.
    pub unseen_ddl: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Presence {
    Certain,
    /// Added since the base: it is there if any later column is.
    OnceAdded,
    Possible,
}

struct Slot<'a> {
    attnum: u16,
    presence: Presence,
    /// The only name that it can have had.
    name: Option<&'a str>,
}

pub fn identify(names: &[&str], table: &KnownTable, doubts: Doubts) -> Candidates {
    let anything = Doubts { narrowed: true, unseen_ddl: true };
    // A list that the looks rule out means that one of them misleads. Then nothing is assumed.
    align(names, &slots(table, doubts, names.len()))
        .or_else(|| align(names, &slots(table, anything, names.len())))
        .unwrap_or_else(|| vec![vec![UNSEEN]; names.len()])
}

fn slots(table: &KnownTable, doubts: Doubts, width: usize) -> Vec<Slot<'_>> {
    let latest = table.latest().filter(|_| !doubts.unseen_ddl);
    let base = table.base();
    let untouched: HashMap<_, _> =
        table.untouched_columns().map(|column| (column.attnum, &*column.name)).collect();
    let last_attnum = table.states().map(|state| state.last_attnum).max().unwrap_or(0);
    let mut slots = Vec::new();
    for attnum in 1..=last_attnum {
        let before = base.and_then(|base| base.column(attnum));
        if before.is_none() && base.is_some_and(|base| attnum <= base.last_attnum) {
            continue;
        }
        let sent_now = latest.and_then(|latest| latest.column(attnum)).is_some_and(|it| it.sent);
        let presence = match before {
            _ if doubts.narrowed || !sent_now => Presence::Possible,
            Some(before) if before.sent => Presence::Certain,
            Some(_) => Presence::Possible,
            None => Presence::OnceAdded,
        };
        let name = untouched.get(&attnum).copied().filter(|_| latest.is_some());
        slots.push(Slot { attnum, presence, name });
    }
    if latest.is_none() {
        let unseen = || Slot { attnum: UNSEEN, presence: Presence::Possible, name: None };
        slots.extend(std::iter::repeat_with(unseen).take(width));
    }
    slots
}

/// `None` if the names fit the slots in no way.
fn align(names: &[&str], slots: &[Slot<'_>]) -> Option<Candidates> {
    let by_name: HashMap<_, _> =
        slots.iter().enumerate().filter_map(|(index, slot)| Some((slot.name?, index))).collect();
    let pinned: Vec<_> = names.iter().map(|name| by_name.get(name).copied()).collect();
    if by_name.len() == slots.len() {
        return pinned.iter().map(|slot| Some(vec![slots[(*slot)?].attnum])).collect();
    }
    let fits = |name: usize, slot: usize| match pinned[name] {
        Some(only) => only == slot,
        None => slots[slot].name.is_none(),
    };
    let skippable = |slot: usize| slots[slot].presence == Presence::Possible;

    // `can_finish[name][slot]`: the names from here on fit the slots from here on.
    let mut can_finish = vec![vec![false; slots.len() + 1]; names.len() + 1];
    let certain = slots.iter().rposition(|slot| slot.presence == Presence::Certain);
    can_finish[names.len()][certain.map_or(0, |last| last + 1)..].fill(true);
    for name in (0..names.len()).rev() {
        for slot in (0..slots.len()).rev() {
            can_finish[name][slot] = fits(name, slot) && can_finish[name + 1][slot + 1]
                || skippable(slot) && can_finish[name][slot + 1];
        }
    }
    if !can_finish[0][0] {
        return None;
    }

    // `reached[slot]`: the names so far fit the slots before this one.
    let mut reached = vec![false; slots.len() + 1];
    reached[0] = true;
    let mut candidates = Vec::new();
    for name in 0..names.len() {
        let (mut next, mut attnums) = (vec![false; slots.len() + 1], Vec::new());
        for slot in 0..slots.len() {
            if reached[slot] && fits(name, slot) && can_finish[name + 1][slot + 1] {
                next[slot + 1] = true;
                attnums.push(slots[slot].attnum);
            }
            reached[slot + 1] |= reached[slot] && skippable(slot);
        }
        attnums.dedup();
        candidates.push(attnums);
        reached = next;
    }
    Some(candidates)
}

/// The column that a name is, if only one is left.
pub fn only(candidates: &[u16]) -> Option<u16> {
    match *candidates {
        [attnum] if attnum != UNSEEN => Some(attnum),
        _ => None,
    }
}
