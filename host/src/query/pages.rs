//! Transactions, findings and gaps, a page at a time, oldest first.

use anyhow::{Result, ensure};
use tokio_util::sync::CancellationToken;

use super::evidence::Evidence;
use crate::evidence::encode;
use crate::evidence::record::Kind;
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
}

impl Default for Paging {
    fn default() -> Self {
        Self { after: 0, limit: DEFAULT_LIMIT }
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
            _ => return Ok(false),
        }
        Ok(true)
    }
}

#[derive(Default)]
pub struct Page {
    /// Their JSON, with commas between.
    items: String,
    count: usize,
    last: u64,
    next: Option<u64>,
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
        if group.transaction().is_some_and(|tx| encode::values_bytes(tx) > ITEM_BYTES) {
            self.add(n, &group.exported_line_without_changes());
            self.warnings.push(format!(
                "record {n} is too large for a page, and comes without its changes; `pgwitness \
                 show {n} --json` prints it whole"
            ));
        } else {
            self.add(n, &group.exported_line());
        }
    }

    pub fn into_json(self) -> Vec<u8> {
        let mut end = format!(r#"],"next":{}"#, serde_json::json!(self.next));
        if !self.warnings.is_empty() {
            end += &format!(r#","warnings":{}"#, serde_json::json!(self.warnings));
        }
        [r#"{"items":["#, &self.items, &end, "}"].concat().into_bytes()
    }
}

impl Evidence {
    /// Both searches stop short once `abandoned` is cancelled.
    pub fn transactions(
        &self,
        filter: Filter,
        paging: Paging,
        abandoned: CancellationToken,
    ) -> Result<Page> {
        self.page(&filter, paging, abandoned, |page, group| {
            let is_new = group.transaction().is_some() && group.first.n > paging.after;
            if is_new && !page.is_full(paging.limit) {
                page.add_transaction(group);
            }
        })
    }

    pub fn findings(
        &self,
        filter: Filter,
        paging: Paging,
        abandoned: CancellationToken,
    ) -> Result<Page> {
        let filter = Filter { kind: Some(Kind::Finding), ..filter };
        self.page(&filter, paging, abandoned, |page, group| {
            for entry in group.entries().filter(|entry| filter.picks(&entry.record)) {
                if entry.n > paging.after && !page.is_full(paging.limit) {
                    page.add(entry.n, &entry.line());
                }
            }
        })
    }

    /// Each gap once, in its latest form.
    pub fn gaps(&self, Paging { after, limit }: Paging) -> Result<Page> {
        let mut page = Page::default();
        for stored in self.0.view()?.gaps(after, limit + 1)? {
            if !page.is_full(limit) {
                page.add(stored.gap.id, &serde_json::json!(stored.gap).to_string());
            }
        }
        Ok(page)
    }

    fn page(
        &self,
        filter: &Filter,
        paging: Paging,
        abandoned: CancellationToken,
        add_items: impl Fn(&mut Page, &Group),
    ) -> Result<Page> {
        let (mut scan, mut page) = (Scan::new(&self.0, filter, paging.after)?, Page::default());
        while page.next.is_none()
            && let Some(group) = scan.next_unless(|| abandoned.is_cancelled())?
        {
            // A client goes on from the last item, and would never come back for the pending one.
            if scan.first_undecided.is_some_and(|first| first < group.first.n) {
                break;
            }
            add_items(&mut page, &group);
        }
        ensure!(!abandoned.is_cancelled(), "the search was abandoned");
        page.warnings.extend(scan.warnings());
        if let Some(first) = scan.first_undecided.filter(|_| page.next.is_none()) {
            page.warnings.push(format!(
                "this answer may be incomplete: it ends before record {first}, whose verdict is \
                 pending; ask again"
            ));
        }
        Ok(page)
    }
}
