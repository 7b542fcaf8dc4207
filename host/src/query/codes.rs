//! Findings and gaps, counted by their plugin and code.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use super::evidence::Evidence;
use crate::evidence::record::{Class, Kind, Severity, WouldBe};
use crate::store::filter::Filter;
use crate::store::{FindingKind, Scan};

#[derive(Serialize, ToSchema)]
pub struct Codes {
    /// The weightiest first.
    items: Vec<Code>,
}

#[derive(Serialize, ToSchema)]
pub struct Code {
    /// Null for gaps.
    #[schema(required)]
    plugin: Option<String>,
    code: String,
    #[schema(value_type = String)]
    class: Class,
    /// The highest.
    #[schema(value_type = String)]
    severity: Severity,
    /// The weightiest `class` and `severity` that they would have had, if their plugin was in shadow mode.
    #[schema(required, value_type = Option<Object>)]
    shadow: Option<WouldBe>,
    count: u64,
    /// How many nobody has acknowledged.
    open: u64,
    /// The number of the last of those.
    #[schema(required)]
    last_open: Option<u64>,
}

/// A plugin, a code, a class, and whether they are shadows.
type Key = (Option<String>, String, Class, bool);

#[derive(Default)]
struct Counts(BTreeMap<Key, Code>);

impl Counts {
    fn of(&mut self, key: Key, severity: Severity, shadow: Option<WouldBe>) -> &mut Code {
        let code = self.0.entry(key).or_insert_with_key(|(plugin, code, class, _)| Code {
            plugin: plugin.clone(),
            code: code.clone(),
            class: *class,
            severity,
            shadow,
            count: 0,
            open: 0,
            last_open: None,
        });
        code.severity = code.severity.max(severity);
        code.shadow = code.shadow.max(shadow);
        code
    }
}

impl Code {
    fn add(&mut self, n: u64, is_open: bool) {
        self.count += 1;
        self.open += u64::from(is_open);
        self.last_open = self.last_open.max(is_open.then_some(n));
    }
}

impl Evidence {
    pub fn codes(&self, abandoned: &CancellationToken) -> Result<Codes> {
        let (open, mut counts) = (self.open_ones()?, Counts::default());
        self.0.view()?.count_findings(&|| abandoned.is_cancelled(), |kind, numbers| {
            let FindingKind { plugin, code, class, severity, shadow } = kind.clone();
            let code = counts.of((Some(plugin), code, class, shadow.is_some()), severity, shadow);
            numbers.for_each(|n| code.add(n, !open.handled.has_record(n)));
        })?;
        let gaps = Filter { kind: Some(Kind::Gap), ..Filter::default() };
        let mut scan = Scan::new(&self.0, &gaps, 0)?;
        while let Some(entry) = scan.next()?.map(|group| group.first) {
            if let Some(it) = entry.record.concern().filter(|_| open.lists(&entry.record)) {
                let code = counts.of((None, it.code.into(), it.class, false), it.severity, None);
                code.add(entry.n, open.includes(&entry));
            }
        }
        let mut items: Vec<_> = counts.0.into_values().collect();
        items.sort_by_key(|it| std::cmp::Reverse((it.class, it.severity, it.open)));
        Ok(Codes { items })
    }
}
