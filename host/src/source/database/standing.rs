//! Queries that run again and again. Each is prepared in SQL, arguments and all, because a server
//! that logs statements repeats the whole text of one that the protocol prepared.

use std::collections::HashMap;

use postgres_protocol::escape::escape_literal;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use tokio_postgres::Row;

use super::{Database, Error, only_value};

#[derive(Default)]
pub struct Standing(Mutex<Prepared>);

#[derive(Default)]
struct Prepared {
    /// By a query's text: its arguments, and its name on the server.
    queries: HashMap<&'static str, (Vec<String>, String)>,
    names_given: u64,
}

pub fn literal(text: &str) -> String {
    escape_literal(text)
}

/// It needs a cast where it is used.
pub fn array(items: impl IntoIterator<Item: ToString>) -> String {
    let quoted = |item: String| format!("\"{}\"", item.replace('\\', r"\\").replace('"', "\\\""));
    let items: Vec<_> = items.into_iter().map(|item| quoted(item.to_string())).collect();
    literal(&format!("{{{}}}", items.join(",")))
}

/// `sql` has `$1` to `$9` for the arguments, and no other `$`.
fn filled(sql: &str, arguments: &[String]) -> String {
    let mut parts = sql.split('$');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        text += &arguments[usize::from(part.as_bytes()[0] - b'1')];
        text += &part[1..];
    }
    text
}

impl Database {
    /// `arguments` are literals.
    pub(super) async fn standing_rows(
        &self,
        sql: &'static str,
        arguments: &[String],
    ) -> Result<Vec<Row>, Error> {
        let mut prepared = self.standing.0.lock().await;
        if prepared.queries.get(sql).is_none_or(|(last, _)| last != arguments) {
            if let Some((_, outdated)) = prepared.queries.remove(sql) {
                self.script(&format!("DEALLOCATE {outdated}")).await?;
            }
            prepared.names_given += 1;
            let name = format!("pgwitness_{}", prepared.names_given);
            self.script(&format!("PREPARE {name} AS {}", filled(sql, arguments))).await?;
            prepared.queries.insert(sql, (arguments.into(), name));
        }
        self.rows(&format!("EXECUTE {}", prepared.queries[sql].1), &[]).await
    }

    /// For a query whose one value is JSON. No row reads as `null`.
    pub(super) async fn standing_json<T: DeserializeOwned>(
        &self,
        sql: &'static str,
        arguments: &[String],
    ) -> Result<T, Error> {
        only_value(&self.standing_rows(sql, arguments).await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_stays_text_whatever_it_holds() {
        let arguments = [literal("$2'"), array(["a\"b", "NULL"])];
        assert_eq!(filled("f($1, $2)", &arguments), r#"f('$2''',  E'{"a\\"b","NULL"}')"#);
    }
}
