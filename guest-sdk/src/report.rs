use crate::{Change, host};

/// The host records no more of them for one finding.
const MAX_CHANGES_PER_FINDING: usize = 100;

/// The findings of one call. The host limits how many, so sum up rather than flood.
///
/// A `code` is a stable name for a kind of finding: 1 to 64 letters, digits, `_`, `-` or `.`.
///
/// ```
/// use pgwitness_sdk::{Report, Severity, Transaction};
///
/// fn check(tx: &Transaction, report: &mut Report) {
///     if tx.counts("orders").deletes > 0 {
///         report
///             .violation("order_deleted", "orders are cancelled, never deleted")
///             .with_severity(Severity::Critical)
///             .at_all(tx.deletes("orders"));
///     }
/// }
/// ```
#[derive(Debug)]
pub struct Report {
    pub(crate) findings: Vec<Finding>,
}

impl Report {
    pub(crate) fn new() -> Self {
        Self { findings: Vec::new() }
    }

    /// A policy was broken. The severity starts as [`Severity::Error`].
    pub fn violation(&mut self, code: &str, message: impl Into<String>) -> &mut Finding {
        self.add(Class::Violation, code, message)
    }

    /// A policy could not be checked. The severity starts as [`Severity::Warning`].
    pub fn gap(&mut self, code: &str, message: impl Into<String>) -> &mut Finding {
        self.add(Class::Gap, code, message)
    }

    /// Worth recording, with no effect on the verdict. The severity starts as [`Severity::Info`].
    pub fn note(&mut self, code: &str, message: impl Into<String>) -> &mut Finding {
        self.add(Class::Note, code, message)
    }

    /// A finding whose class is chosen at run time, by a setting for example.
    pub fn add(&mut self, class: Class, code: &str, message: impl Into<String>) -> &mut Finding {
        let severity = match class {
            Class::Violation => Severity::Error,
            Class::Gap => Severity::Warning,
            Class::Note => Severity::Info,
        };
        // The earlier findings can no longer be added to.
        host::send_findings(&mut self.findings);
        let (code, message) = (code.to_owned(), message.into());
        self.findings.push_mut(Finding { code, class, severity, message, changes: Vec::new() })
    }
}

/// One thing that a plugin reported.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub(crate) code: String,
    pub(crate) class: Class,
    pub(crate) severity: Severity,
    pub(crate) message: String,
    pub(crate) changes: Vec<u64>,
}

impl Finding {
    /// Points at a change. The first 100 are recorded.
    pub fn at(&mut self, change: &Change<'_>) -> &mut Self {
        self.at_all([*change])
    }

    /// Points at several changes, reading no more of them than are recorded.
    pub fn at_all<'t>(&mut self, changes: impl IntoIterator<Item = Change<'t>>) -> &mut Self {
        let room = MAX_CHANGES_PER_FINDING - self.changes.len();
        self.changes.extend(changes.into_iter().take(room).map(|change| change.seq()));
        self
    }

    /// Replaces the class's default severity.
    pub fn with_severity(&mut self, severity: Severity) -> &mut Self {
        self.severity = severity;
        self
    }

    /// The name of this kind of finding.
    pub fn code(&self) -> &str {
        &self.code
    }

    /// What it means for the transaction's verdict.
    pub fn class(&self) -> Class {
        self.class
    }

    /// How urgent it is.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// The text for people.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The [`Change::seq`] of each change that it points at.
    pub fn changes(&self) -> &[u64] {
        &self.changes
    }
}

/// What a finding means for the verdict. As a setting it is in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Class {
    /// The transaction is a violation.
    Violation,
    /// The transaction is unverifiable, unless it is a violation.
    Gap,
    /// Nothing.
    Note,
}

/// How urgent a finding is. As a setting it is in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// For the record.
    Info,
    /// Worth a look.
    Warning,
    /// Needs action.
    Error,
    /// Needs action now.
    Critical,
}
