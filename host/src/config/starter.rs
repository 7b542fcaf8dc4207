//! The commented config that `connector new` writes.

use std::fmt::Write;

use crate::boundary::setup::TableSummary;
use crate::evidence::name::{ColumnName, TableName};
use crate::text::printable;

/// Column names that often hold what should not be kept. Offered as comments, never assumed.
const SENSITIVE_HINTS: [&str; 14] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "credential",
    "iban",
    "ssn",
    "card_number",
    "phone",
    "email",
    "apikey",
    "session_data",
    "recovery_code",
];
/// Too short to look for inside a longer word, as `key` is in `monkey`.
const SENSITIVE_WORDS: [&str; 9] =
    ["key", "keys", "pwd", "salt", "otp", "totp", "pin", "cvv", "jwt"];

fn looks_sensitive(column: &str) -> bool {
    let lower = column.to_lowercase();
    let mut words = lower.split(|c: char| !c.is_alphabetic());
    SENSITIVE_HINTS.iter().any(|hint| lower.contains(hint))
        || words.any(|word| SENSITIVE_WORDS.contains(&word))
        || column.ends_with("Key")
}

/// The start of the names of a connector's environment variables.
pub fn variable_prefix(connector: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' };
    let lead = if connector.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
    lead.chars().chain(connector.chars().map(safe)).collect()
}

pub fn config(connector: &str, tables: &[TableSummary], has_ddl_log: bool) -> String {
    let (mut watched, mut writable, mut sensitive) = (String::new(), String::new(), String::new());
    for summary in tables {
        let table = TableName { schema: summary.schema.clone(), name: summary.name.clone() };
        let entry = string(&table.typed());
        let _ = match &summary.obstacle {
            Some(obstacle) => writeln!(watched, "    # {entry},  # {}", printable(obstacle)),
            None => writeln!(watched, "    {entry},").and(writeln!(writable, "    # {entry},")),
        };
        for column in &summary.columns {
            if looks_sensitive(column) {
                let name = ColumnName { table: table.clone(), column: column.clone() };
                let _ = writeln!(sensitive, "    # {},", string(&name.typed()));
            }
        }
    }
    let prefix = variable_prefix(connector);
    let ddl_log =
        if has_ddl_log { "ddl_log = true" } else { "# ddl_log = true  # takes a superuser" };
    format!(
        r#"# How the witness logs in. `pgwitness init --apply` creates the role and writes this variable
# to a file that only you can read.
witness_dsn = "${{{prefix}_WITNESS_DSN}}"

# What agents may write. Each must be watched too.
writable_tables = [
{writable}]

# The application's own logins, if it is to call begin_action too. They do not become agents.
# service_roles = ["app"]

[witness]
# Every change to these is evidence. Nothing else is seen, not even what a trigger writes there.
watched_tables = [
{watched}]

# Kept only as digests. Those offered here were picked by name alone.
sensitive_columns = [
{sensitive}]
# A plain digest of a phone number can be guessed; one made with a key cannot.
# sensitive_key = "${{{prefix}_SENSITIVE_KEY}}"

# Keep and check every change of a transaction, and not only the first 1,000.
keep_all_changes = true
# Plugins can look rows up in these. Each is copied into the store, whole.
# mirrored_tables = ["public.orders"]

# Event triggers explain migrations and new partitions, so that they raise no wide gap.
{ddl_log}
# The logins that run those. What their DDL rewrites or drops is recorded, and pages nobody.
# maintenance_roles = ["migrator"]

# [store]
# retention = "90d"

# [[sinks]]
# kind = "file"
# path = "alerts.jsonl"
"#
    )
}

/// A TOML string on one line, so that it can stand in a comment too.
fn string(text: &str) -> String {
    if text.contains(char::is_control) {
        serde_json::Value::from(text).to_string().replace('\u{7f}', "\\u007f")
    } else {
        toml::Value::from(text).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::looks_sensitive;

    #[test]
    fn keys_tokens_and_secrets_are_offered_but_not_words_that_merely_contain_key() {
        for column in ["session_key", "key", "privateKey", "API_KEY", "refresh_token", "otp_seed"] {
            assert!(looks_sensitive(column), "{column}");
        }
        for column in ["monkey", "keyword", "shipping", "total"] {
            assert!(!looks_sensitive(column), "{column}");
        }
    }
}
