//! The paged lists: transactions, findings and gaps, oldest first.

use axum::Json;
use axum::extract::{Path, Query, State};
use serde::Serialize;
use serde_json::value::RawValue;

use super::Shared;
use super::reply::{Refusal, blocking};
use crate::evidence::record::Kind;
use crate::search::Search;
use crate::witness::host::Handle;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;
/// A page ends early with the item that takes it past this.
const PAGE_BYTES: usize = 8 << 20;

type Parameters = Query<Vec<(String, String)>>;

#[derive(Default, Serialize)]
pub struct Page {
    items: Vec<Box<RawValue>>,
    /// The `after` of the next page; `null` on the last.
    next: Option<u64>,
    /// Why it may not be the whole answer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip)]
    bytes: usize,
    #[serde(skip)]
    last: u64,
}

struct Request {
    after: u64,
    limit: usize,
    search: Search,
}

impl Request {
    fn read(parameters: &[(String, String)]) -> Result<Self, Refusal> {
        let mut request = Self { after: 0, limit: DEFAULT_LIMIT, search: Search::default() };
        for (name, value) in parameters {
            match name.as_str() {
                "after" => {
                    request.after = value
                        .parse()
                        .map_err(|_| Refusal::bad_request("`after` takes the `next` of a page"))?
                }
                "limit" => {
                    let limit = value.parse().ok().filter(|limit| (1..=MAX_LIMIT).contains(limit));
                    request.limit = limit.ok_or_else(|| {
                        Refusal::bad_request(format!("`limit` takes 1 to {MAX_LIMIT}"))
                    })?;
                }
                _ => request.search.set(name, value).map_err(Refusal::bad_request)?,
            }
        }
        Ok(request)
    }
}

impl Page {
    /// Returns false, having noted where to go on, if the page was already full.
    fn add(&mut self, position: u64, json: String, limit: usize) -> anyhow::Result<bool> {
        if self.items.len() == limit || self.bytes > PAGE_BYTES {
            self.next = Some(self.last);
            return Ok(false);
        }
        (self.bytes, self.last) = (self.bytes + json.len(), position);
        self.items.push(RawValue::from_string(json)?);
        Ok(true)
    }
}

pub async fn transactions(
    State(api): Shared,
    Path(id): Path<String>,
    Query(parameters): Parameters,
) -> Result<Json<Page>, Refusal> {
    records(api.connector(&id)?, Request::read(&parameters)?, Kind::Transaction).await
}

pub async fn findings(
    State(api): Shared,
    Path(id): Path<String>,
    Query(parameters): Parameters,
) -> Result<Json<Page>, Refusal> {
    records(api.connector(&id)?, Request::read(&parameters)?, Kind::Finding).await
}

async fn records(
    handle: Handle,
    Request { after, limit, search }: Request,
    kind: Kind,
) -> Result<Json<Page>, Refusal> {
    blocking(move || {
        let (store, config) = (handle.location.open()?, handle.configs.borrow().clone());
        let mut filter = search.into_filter(&store, Some(&config)).map_err(Refusal::bad_request)?;
        filter.kind = (kind == Kind::Finding).then_some(kind);
        let (mut scan, mut page) = (store.scan(&filter, after)?, Page::default());
        'groups: while let Some(group) = scan.next()? {
            // A client goes on from the last item, and would never come back for the pending one.
            if scan.first_undecided.is_some_and(|first| first < group.first.n) {
                break;
            }
            let items: Vec<_> = match group.transaction() {
                Some(_) if kind == Kind::Transaction => {
                    vec![(group.first.n, group.exported_line().into_owned())]
                }
                _ if kind == Kind::Transaction => continue,
                _ => group
                    .entries()
                    .filter(|entry| filter.picks(&entry.record))
                    .map(|entry| (entry.n, entry.line.clone()))
                    .collect(),
            };
            for (n, json) in items.into_iter().filter(|(n, _)| *n > after) {
                if !page.add(n, json, limit)? {
                    break 'groups;
                }
            }
        }
        page.warnings.extend(scan.warning());
        if let Some(first) = scan.first_undecided.filter(|_| page.next.is_none()) {
            page.warnings.push(format!(
                "this answer may be incomplete: it ends before record {first}, whose verdict is pending; ask again"
            ));
        }
        Ok(Json(page))
    })
    .await
}

/// Each gap once, in its latest form.
pub async fn gaps(
    State(api): Shared,
    Path(id): Path<String>,
    Query(parameters): Parameters,
) -> Result<Json<Page>, Refusal> {
    let handle = api.connector(&id)?;
    if parameters.iter().any(|(name, _)| name != "after" && name != "limit") {
        return Err(Refusal::bad_request("gaps take only `after` and `limit`"));
    }
    let Request { after, limit, .. } = Request::read(&parameters)?;
    blocking(move || {
        let mut page = Page::default();
        for (_, gap) in handle.location.open()?.gaps(after)? {
            if !page.add(gap.id, serde_json::json!(gap).to_string(), limit)? {
                break;
            }
        }
        Ok(Json(page))
    })
    .await
}
