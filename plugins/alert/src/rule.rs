//! One rule: its settings, and what it reports on a transaction.

use std::collections::BTreeSet;

use pgwitness_sdk::{
    Change, Class, Error, Finding, Operation, Report, Result, Severity, TableName, Transaction,
};
use serde::Deserialize;

use crate::condition::{Condition, Evaluator};
use crate::template::Template;

/// Matches in one transaction beyond these share one finding.
const MAX_SEPARATE_FINDINGS: usize = 10;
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

        let references = condition.as_ref().map_or(&[][..], Condition::references);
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
        let in_scope: u64 = self.operations.iter().map(|operation| counts.of(*operation)).sum();
        let mut matches = Vec::new();
        let mut undecided = Vec::new();
        let mut first_cause = None;
        for change in
            self.operations.iter().flat_map(|operation| tx.changes_by(&self.table, *operation))
        {
            match self
                .condition
                .as_ref()
                .map_or(Ok(true), |condition| evaluator.test(condition, tx, &change))
            {
                Ok(true) => matches.push(change),
                Ok(false) => {}
                Err(cause) => {
                    first_cause.get_or_insert(cause);
                    undecided.push(change);
                }
            }
        }
        // With no condition to evaluate, the changes that were not kept match too.
        let total = if self.condition.is_none() { in_scope } else { matches.len() as u64 };
        self.report_matches(matches, total, tx, report);

        let Self { code, table, .. } = self;
        if let Some(cause) = first_cause {
            let message = format!(
                "rule {code} is undecided for {} of the changes to {table}: {cause}",
                undecided.len()
            );
            report.gap("condition_undecided", message).at_all(undecided);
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
