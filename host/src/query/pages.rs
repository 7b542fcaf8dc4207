//! Transactions, findings and gaps, a page at a time, oldest first.

use anyhow::Result;
use serde::Serialize;
use serde_json::value::RawValue;

use super::evidence::Evidence;
use crate::evidence::record::Kind;
use crate::store::filter::Filter;
use crate::store::{Group, Scan};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;
/// A page ends early with the item that takes it past this.
const PAGE_BYTES: usize = 8 << 20;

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

#[derive(Default, Serialize)]
pub struct Page {
    items: Vec<Box<RawValue>>,
    next: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip)]
    bytes: usize,
    #[serde(skip)]
    last: u64,
}

impl Page {
    /// Returns false, having noted where to go on, if the page was already full.
    fn add(&mut self, position: u64, json: String, limit: usize) -> Result<bool> {
        if self.items.len() == limit || self.bytes > PAGE_BYTES {
            self.next = Some(self.last);
            return Ok(false);
        }
        self.bytes += json.len();
        self.last = position;
        self.items.push(RawValue::from_string(json)?);
        Ok(true)
    }
}

impl Evidence {
    pub fn transactions(&self, filter: Filter, paging: Paging) -> Result<Page> {
        self.page(&filter, paging, |group| {
            group
                .transaction()
                .map(|_| (group.first.n, group.exported_line()))
                .into_iter()
                .collect()
        })
    }

    pub fn findings(&self, filter: Filter, paging: Paging) -> Result<Page> {
        let filter = Filter { kind: Some(Kind::Finding), ..filter };
        self.page(&filter, paging, |group| {
            let picked = group.entries().filter(|entry| filter.picks(&entry.record));
            picked.map(|entry| (entry.n, entry.line())).collect()
        })
    }

    /// Each gap once, in its latest form.
    pub fn gaps(&self, Paging { after, limit }: Paging) -> Result<Page> {
        let mut page = Page::default();
        for stored in self.0.view()?.gaps(after, limit + 1)? {
            if !page.add(stored.gap.id, serde_json::json!(stored.gap).to_string(), limit)? {
                break;
            }
        }
        Ok(page)
    }

    /// `items_of` gives a group's items, each with its record's number.
    fn page(
        &self,
        filter: &Filter,
        Paging { after, limit }: Paging,
        items_of: impl Fn(&Group) -> Vec<(u64, String)>,
    ) -> Result<Page> {
        let (mut scan, mut page) = (Scan::new(&self.0, filter, after)?, Page::default());
        'groups: while let Some(group) = scan.next()? {
            // A client goes on from the last item, and would never come back for the pending one.
            if scan.first_undecided.is_some_and(|first| first < group.first.n) {
                break;
            }
            for (n, json) in items_of(&group).into_iter().filter(|(n, _)| *n > after) {
                if !page.add(n, json, limit)? {
                    break 'groups;
                }
            }
        }
        page.warnings = scan.warnings();
        if let Some(first) = scan.first_undecided.filter(|_| page.next.is_none()) {
            page.warnings.push(format!(
                "this answer may be incomplete: it ends before record {first}, whose verdict is \
                 pending; ask again"
            ));
        }
        Ok(page)
    }
}
