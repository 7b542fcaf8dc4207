//! One rule: its settings, and what it reports on a transaction.

use std::collections::BTreeSet;

use pgwitness_sdk::{
    Change, Changes, Class, Error, Finding, Operation, Report, Result, Severity, TableName,
    Transaction,
};
use serde::Deserialize;

use crate::condition::{Condition, Evaluator};
use crate::template::Template;

/// Matches in one transaction beyond these share one finding.
const MAX_SEPARATE_FINDINGS: usize = 10;
/// The host records no more of them for one finding.
const MAX_CHANGES_PER_FINDING: usize = 100;
/// As many matches as findings can point at.
const MAX_KEPT_MATCHES: usize = MAX_SEPARATE_FINDINGS + MAX_CHANGES_PER_FINDING;
const MAX_CODE_BYTES: usize = 64;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleSettings {
    code: Option<String>,
    table: TableName,
    operations: Option<BTreeSet<Operation>>,
    condition: Option<String>,
    message: Option<String>,
    class: Option<Class>,
    severity: Option<Severity>,
}

#[derive(Deserialize)]
#[serde(try_from = "RuleSettings")]
pub struct Rule {
    code: String,
    table: TableName,
    operations: BTreeSet<Operation>,
    condition: Option<Condition>,
    message: Template,
    class: Class,
    severity: Option<Severity>,
}

impl TryFrom<RuleSettings> for Rule {
    type Error = Error;

    fn try_from(settings: RuleSettings) -> Result<Self> {
        let RuleSettings { code, table, operations, condition, message, class, severity } =
            settings;
        let in_key = |key: &'static str| move |cause| Error::new(format!("`{key}`: {cause}"));

        let code = code.unwrap_or_else(|| "alert".to_owned());
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        if !(1..=MAX_CODE_BYTES).contains(&code.len()) || !code.bytes().all(is_allowed) {
            return Err(Error::new("`code` must be 1 to 64 letters, digits, `_`, `-` or `.`"));
        }
        let condition = condition.map(|source| Condition::compile(&source, &table));
        let condition = condition.transpose().map_err(in_key("condition"))?;
        let message = Template::parse(message.as_deref().unwrap_or("{op} on {table}"), &table);
        let message = message.map_err(in_key("message"))?;

        let references: Vec<_> = condition.iter().flat_map(Condition::references).collect();
        let operations = operations.unwrap_or_else(|| {
            let has_all =
                |operation: &Operation| references.iter().all(|name| name.exists_in(*operation));
            Operation::ALL.iter().copied().filter(has_all).collect()
        });
        if operations.is_empty() {
            return Err(Error::new("`operations` is empty: list some, or leave it out"));
        }
        if let Some(name) =
            references.iter().find(|name| !operations.iter().any(|op| name.exists_in(*op)))
        {
            return Err(Error::new(format!(
                "`condition` reads {name}, which none of `operations` has"
            )));
        }
        let class = class.unwrap_or(Class::Violation);
        Ok(Self { code, table, operations, condition, message, class, severity })
    }
}

impl Rule {
    pub fn table(&self) -> &TableName {
        &self.table
    }

    pub fn check(&self, evaluator: &Evaluator, tx: &Transaction, report: &mut Report) {
        let counts = tx.counts(&self.table);
        let mut tally = Tally::default();
        for &operation in &self.operations {
            let changes = tx.changes_by(&self.table, operation);
            match &self.condition {
                Some(condition) => {
                    tally.test_all(changes, |change| evaluator.test(condition, tx, change));
                }
                // With no condition to evaluate, the changes that were not kept match too.
                None => {
                    tally.matches.extend(changes.take(MAX_KEPT_MATCHES));
                    tally.match_count += counts.of(operation);
                }
            }
        }
        self.report_matches(tally.matches, tally.match_count, tx, report);

        let Self { code, table, .. } = self;
        if let Some(cause) = tally.first_cause {
            let message = format!(
                "rule {code} is undecided for {} of the changes to {table}: {cause}",
                tally.undecided_count
            );
            report.gap("condition_undecided", message).at_all(tally.undecided);
        }
        if counts.truncates > 0
            && self.operations.contains(&Operation::Delete)
            && !self.operations.contains(&Operation::Truncate)
        {
            report.gap(
                "condition_undecided",
                format!("rule {code} cannot see the rows that a truncate of {table} removed"),
            );
        }
    }

    fn report_matches(
        &self,
        mut matches: Vec<Change>,
        total: u64,
        tx: &Transaction,
        report: &mut Report,
    ) {
        matches.sort_by_key(Change::seq);
        let rest = matches.split_off(matches.len().min(MAX_SEPARATE_FINDINGS));
        for change in &matches {
            self.add_finding(self.message.render(tx, change), report).at(change);
        }
        let more = total - matches.len() as u64;
        if more > 0 {
            let message = format!("further changes to {} that match: {more}", self.table);
            self.add_finding(message, report).at_all(rest);
        }
    }

    fn add_finding<'r>(&self, message: String, report: &'r mut Report) -> &'r mut Finding {
        let finding = report.add(self.class, &self.code, message);
        finding.with_severity(self.severity.unwrap_or(finding.severity()))
    }
}

/// What a rule made of a transaction's changes. It counts them all, and holds only the first few.
#[derive(Default)]
struct Tally<'t> {
    /// The first of each operation, among which are the first of all.
    matches: Vec<Change<'t>>,
    match_count: u64,
    undecided: Vec<Change<'t>>,
    undecided_count: u64,
    first_cause: Option<Error>,
}

impl<'t> Tally<'t> {
    fn test_all(&mut self, changes: Changes<'t>, test: impl Fn(&Change) -> Result<bool>) {
        let max_matches = self.matches.len() + MAX_KEPT_MATCHES;
        for change in changes {
            match test(&change) {
                Ok(false) => {}
                Ok(true) => {
                    self.match_count += 1;
                    if self.matches.len() < max_matches {
                        self.matches.push(change);
                    }
                }
                Err(cause) => {
                    self.first_cause.get_or_insert(cause);
                    self.undecided_count += 1;
                    if self.undecided.len() < MAX_CHANGES_PER_FINDING {
                        self.undecided.push(change);
                    }
                }
            }
        }
    }
}
