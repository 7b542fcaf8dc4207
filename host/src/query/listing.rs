//! Gives the records that fit a filter: those stored so far, or on and on as more are.

use std::ops::ControlFlow::{self, Continue};
use std::time::Duration;

use anyhow::Result;

use super::evidence::Evidence;
use crate::evidence::signed::ExportHead;
use crate::store::filter::Filter;
use crate::store::{Follower, Group, Revision, Revisions, Scan};

const FOLLOW_POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    OldestFirst,
    NewestFirst,
    /// Oldest first, led by the signed head if there is one. That is to extend a head of this size.
    Export(Option<u64>),
    /// Oldest first from past this record, and then each as it is stored.
    FollowingAfter(u64),
}

pub enum Seen<'a> {
    SignedHead(&'a ExportHead),
    Group(&'a Group),
    /// While following: a transaction that was given has another verdict now.
    Revised(Revision),
    /// While following, also when nothing happens: to start again after this record would miss no
    /// record and no verdict that is pending.
    Passed(u64),
    /// All that is stored has been read, or all that was wanted. With why the answer may be incomplete.
    End(Vec<String>),
}

/// The warnings of a scan that will not come back for what it passed over.
pub(super) fn last_warnings(scan: &Scan<'_>) -> Vec<String> {
    let undecided = scan.first_undecided.map(|n| {
        format!("this answer may be incomplete: the verdict of record {n} is pending; ask again")
    });
    scan.warnings().into_iter().chain(undecided).collect()
}

impl Evidence {
    /// Goes on until `see` breaks.
    pub fn list(
        &self,
        filter: &Filter,
        reading: Reading,
        mut see: impl FnMut(Seen<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut scan = match reading {
            Reading::OldestFirst => Scan::new(&self.0, filter, 0)?,
            Reading::NewestFirst => Scan::newest_first(&self.0, filter, u64::MAX)?,
            Reading::Export(earlier) => {
                let (head, scan) = Scan::for_export(&self.0, filter, earlier)?;
                if head.map_or(Ok(Continue(())), |it| see(Seen::SignedHead(&it)))?.is_break() {
                    return Ok(());
                }
                scan
            }
            Reading::FollowingAfter(n) => return self.follow(filter, n, see),
        };
        while let Some(group) = scan.next()?
            && see(Seen::Group(&group))?.is_continue()
        {}
        see(Seen::End(last_warnings(&scan))).map(drop)
    }

    fn follow(
        &self,
        filter: &Filter,
        after: u64,
        mut see: impl FnMut(Seen<'_>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let (mut follower, mut revisions) =
            (Follower::after(&self.0, after)?, Revisions::default());
        let passed = |through: u64, scan: &Scan<'_>, revisions: &Revisions| {
            let pending = [scan.first_undecided, revisions.first_pending].into_iter().flatten();
            Seen::Passed(pending.fold(through, |least, n| least.min(n - 1)).max(after))
        };
        loop {
            let mut scan = Scan::new(&self.0, filter, follower.resume_after(&self.0, filter)?)?;
            for revision in revisions.as_of(&mut scan) {
                if see(Seen::Revised(revision))?.is_break() {
                    return Ok(());
                }
            }
            while let Some(group) = scan.next()? {
                if !follower.is_new(&group, &scan) {
                    continue;
                }
                revisions.note_given(&group);
                if see(Seen::Group(&group))?.is_break()
                    || see(passed(group.last_n(), &scan, &revisions))?.is_break()
                {
                    return see(Seen::End(scan.warnings())).map(drop);
                }
            }
            if see(Seen::End(scan.warnings()))?.is_break() {
                return Ok(());
            }
            follower.end_round(&scan);
            while self.head()? == scan.head.n {
                if see(passed(scan.head.n, &scan, &revisions))?.is_break() {
                    return Ok(());
                }
                std::thread::sleep(FOLLOW_POLL);
            }
        }
    }
}
