//! Answers of a bounded size: lists a page at a time, and one transaction.

use anyhow::{Result, ensure};
use tokio_util::sync::CancellationToken;

use super::evidence::Evidence;
use super::forms;
use super::listing::last_warnings;
use super::search::parse_switch;
use crate::evidence::encode;
use crate::evidence::handled::Handled;
use crate::evidence::record::Kind;
use crate::evidence::transaction::Transaction;
use crate::store::filter::Filter;
use crate::store::{Group, Scan};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;
/// A page ends early with the item that takes it past this.
const PAGE_BYTES: usize = 8 << 20;
/// Only escapes take the most that a transaction keeps past this.
const ITEM_BYTES: usize = 24 << 20;

#[derive(Clone, Copy, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The `next` of the previous page.
    #[param(required = false)]
    after: u64,
    /// The most items in the page.
    #[param(required = false, minimum = 1, maximum = 1000, default = 100)]
    limit: usize,
    /// Begin with the newest.
    #[param(required = false)]
    newest_first: bool,
    /// Give transactions with their findings' codes, and no row values.
    #[param(required = false)]
    short: bool,
}

impl Default for Paging {
    fn default() -> Self {
        Self { after: 0, limit: DEFAULT_LIMIT, newest_first: false, short: false }
    }
}

impl Paging {
    /// Sets the part that a query parameter names. Returns false if it names none.
    pub fn set(&mut self, name: &str, value: &str) -> Result<bool, String> {
        match name {
            "after" => self.after = value.parse().or(Err("`after` takes the `next` of a page"))?,
            "limit" => {
                let limit = value.parse().ok().filter(|limit| (1..=MAX_LIMIT).contains(limit));
                self.limit = limit.ok_or_else(|| format!("`limit` takes 1 to {MAX_LIMIT}"))?;
            }
            "newest_first" => self.newest_first = parse_switch(name, value)?,
            "short" => self.short = parse_switch(name, value)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The greatest position that a list which goes newest first has yet to give.
    fn back_from(self) -> u64 {
        self.after.checked_sub(1).unwrap_or(u64::MAX)
    }

    fn is_ahead(self, position: u64) -> bool {
        if self.newest_first { position <= self.back_from() } else { position > self.after }
    }
}

#[derive(Default)]
pub struct Page {
    /// Their JSON, with commas between.
    items: String,
    count: usize,
    last: u64,
    next: Option<u64>,
    /// In a page of changes, the `seq` of the transaction's last that is kept.
    last_kept: Option<u64>,
    warnings: Vec<String>,
}

impl Page {
    /// Notes where to go on, if there is no room for another item.
    fn is_full(&mut self, limit: usize) -> bool {
        if self.count == limit || self.items.len() > PAGE_BYTES {
            self.next = Some(self.last);
        }
        self.next.is_some()
    }

    fn add(&mut self, position: u64, json: &str) {
        self.items.extend([if self.count == 0 { "" } else { "," }, json]);
        self.count += 1;
        self.last = position;
    }

    fn add_transaction(&mut self, group: &Group) {
        let n = group.first.n;
        if is_too_large(group) {
            self.add(n, &group.exported_line_without_changes());
            self.warnings.push(too_large(n));
        } else {
            self.add(n, &group.exported_line());
        }
    }

    pub fn into_json(self) -> Vec<u8> {
        let mut end = format!(r#"],"next":{}"#, serde_json::json!(self.next));
        if let Some(seq) = self.last_kept {
            end += &format!(r#","last_kept":{seq}"#);
        }
        if !self.warnings.is_empty() {
            end += &format!(r#","warnings":{}"#, serde_json::json!(self.warnings));
        }
        [r#"{"items":["#, &self.items, &end, "}"].concat().into_bytes()
    }
}

fn is_too_large(group: &Group) -> bool {
    group.transaction().is_some_and(|tx| encode::values_bytes(tx) > ITEM_BYTES)
}

fn too_large(n: u64) -> String {
    format!(
        "record {n} is too large for a page, and comes without its changes; `pgwitness show {n} \
         --json` prints it whole"
    )
}

#[derive(Debug, thiserror::Error)]
#[error("there is no room for more")]
struct NoRoom;

impl Evidence {
    /// Each search stops short once `abandoned` is cancelled.
    pub fn transactions(
        &self,
        filter: Filter,
        paging: Paging,
        abandoned: CancellationToken,
    ) -> Result<Page> {
        self.page(&filter, paging, abandoned, |page, group| {
            match group.transaction().filter(|_| paging.is_ahead(group.first.n)) {
                None => {}
                Some(_) if page.is_full(paging.limit) => {}
                Some(tx) if paging.short => page.add(group.first.n, &forms::short(group, tx)),
                Some(_) => page.add_transaction(group),
            }
            Ok(())
        })
    }

    pub fn findings(
        &self,
        filter: Filter,
        paging: Paging,
        abandoned: CancellationToken,
    ) -> Result<Page> {
        let filter = filter.for_findings();
        let handled =
            self.handled_among(&filter, if paging.newest_first { 0 } else { paging.after })?;
        self.page(&filter, paging, abandoned, |page, group| {
            for entry in filter.picked_in(group, paging.newest_first) {
                if paging.is_ahead(entry.n) && !page.is_full(paging.limit) {
                    page.add(entry.n, &forms::marked(entry, &handled));
                }
            }
            Ok(())
        })
    }

    /// The filter is one for a row.
    pub fn history(
        &self,
        filter: Filter,
        paging: Paging,
        abandoned: CancellationToken,
    ) -> Result<Page> {
        self.page(&filter, paging, abandoned, |page, group| {
            if paging.is_ahead(group.first.n)
                && !page.is_full(paging.limit)
                && let Some(step) = self.step_of_history(group, &filter, &mut page.warnings)?
            {
                page.add(group.first.n, &step);
            }
            Ok(())
        })
    }

    /// The filter names the kinds, none of which has findings of its own.
    pub fn records(
        &self,
        filter: Filter,
        paging: Paging,
        abandoned: CancellationToken,
    ) -> Result<Page> {
        let has_gaps = filter.any_kind.contains(&Kind::Gap);
        let handled = if has_gaps { self.handled(0)? } else { Handled::default() };
        self.page(&filter, paging, abandoned, |page, group| {
            let entry = &group.first;
            if filter.picks(entry) && paging.is_ahead(entry.n) && !page.is_full(paging.limit) {
                page.add(entry.n, &forms::marked(entry, &handled));
            }
            Ok(())
        })
    }

    /// A transaction's kept changes, by `seq`.
    pub fn changes(&self, group: &Group, paging: Paging) -> Result<Page> {
        let (mut page, mut rest) = (Page::default(), self.rest_of(group));
        let Some(tx) = group.transaction() else { return Ok(page) };
        let in_record = tx.changes().last().map(|change| change.packed.seq());
        page.last_kept =
            Some(rest.seek(paging.after.saturating_add(1))?.or(in_record).unwrap_or(0));
        let mut add = |part: &Transaction| {
            for change in part.changes().filter(|change| change.packed.seq() > paging.after) {
                if page.is_full(paging.limit) {
                    return false;
                }
                page.add(change.packed.seq(), &encode::change_to_string(change));
            }
            true
        };
        let mut has_room = add(tx);
        while has_room && let Some((_, part)) = rest.next(&Filter::default())? {
            has_room = add(&part);
        }
        Ok(page)
    }

    /// As [`Self::one`], with no row values but those in its findings and messages.
    pub fn without_changes(&self, group: &Group) -> Result<String> {
        if group.transaction().is_none() {
            return self.one(group);
        }
        Ok(forms::explained(group.exported_line_without_changes(), group, &self.handled_of(group)?))
    }

    /// Each gap once, in its latest form.
    pub fn gaps(&self, paging: Paging) -> Result<Page> {
        let (handled, view, mut page) = (self.handled(0)?, self.0.view()?, Page::default());
        let wanted = paging.limit + 1;
        let gaps = if paging.newest_first {
            let newest = paging.back_from().min(view.cursor()?.gaps_opened());
            view.gaps(newest.saturating_sub(wanted as u64), wanted)?.into_iter().rev().collect()
        } else {
            view.gaps(paging.after, wanted)?
        };
        for stored in gaps {
            if paging.is_ahead(stored.gap.id) && !page.is_full(paging.limit) {
                page.add(stored.gap.id, &forms::gap(&stored.gap, &handled));
            }
        }
        Ok(page)
    }

    /// As [`Self::in_full`], unless that is too much for one answer.
    pub fn one(&self, group: &Group) -> Result<String> {
        let (n, mut whole) = (group.first.n, String::new());
        let (line, warning) = if is_too_large(group) {
            (group.exported_line_without_changes(), too_large(n))
        } else {
            let mut room = None;
            let gathered = self.in_full(group, |piece| {
                whole += piece;
                ensure!(whole.len() <= *room.get_or_insert(whole.len() + PAGE_BYTES), NoRoom);
                Ok(())
            });
            if !gathered.as_ref().is_err_and(anyhow::Error::is::<NoRoom>) {
                return gathered.map(|()| whole);
            }
            let warning = format!(
                "record {n} comes without `more_changes`, which are too many for one answer; \
                 `pgwitness show {n} --json` prints them"
            );
            (group.exported_line(), warning)
        };
        let line = forms::explained(line, group, &self.handled_of(group)?);
        Ok(forms::with_field(line, "warnings", &serde_json::json!([warning]).to_string()))
    }

    fn page(
        &self,
        filter: &Filter,
        paging: Paging,
        abandoned: CancellationToken,
        add_items: impl Fn(&mut Page, &Group) -> Result<()>,
    ) -> Result<Page> {
        let mut scan = match paging.newest_first {
            true => Scan::newest_first(&self.0, filter, paging.back_from())?,
            false => Scan::new(&self.0, filter, paging.after)?,
        };
        let mut page = Page::default();
        while page.next.is_none()
            && let Some(group) = scan.next_unless(|| abandoned.is_cancelled())?
        {
            // A client goes on from the last item, and would never come back for the pending one.
            if !paging.newest_first
                && scan.first_undecided.is_some_and(|first| first < group.first.n)
            {
                break;
            }
            add_items(&mut page, &group)?;
        }
        ensure!(!abandoned.is_cancelled(), "the search was abandoned");
        let comes_back = page.next.is_some() && !paging.newest_first;
        page.warnings.extend(if comes_back { scan.warnings() } else { last_warnings(&scan) });
        Ok(page)
    }
}
