//! Table and column names as people type them.
//!
//! The host compiles this file too, so that configs, settings and unit tests read names alike.

/// Postgres cuts longer identifiers silently, which would make a rule name the wrong thing.
const MAX_IDENTIFIER_BYTES: usize = 63;

/// Reads `name` or `schema.name` as `(schema, name)`.
pub(crate) fn table(text: &str) -> Result<(String, String), String> {
    let mut parts = parts(text)?.into_iter();
    match (parts.next(), parts.next(), parts.next()) {
        (Some(name), None, _) => Ok(("public".to_owned(), name)),
        (Some(schema), Some(name), None) => Ok((schema, name)),
        _ => Err(format!(
            "`{text}` is not a table name: write schema.table, with double quotes around a part that holds a dot"
        )),
    }
}

/// Reads a single identifier.
pub(crate) fn column(text: &str) -> Result<String, String> {
    match <[String; 1]>::try_from(parts(text)?) {
        Ok([name]) => Ok(name),
        Err(_) => Err(format!(
            "`{text}` is not a column name: leave out the table, and put double quotes around a name that holds a dot"
        )),
    }
}

/// Splits at dots, folding unquoted parts to lower case and keeping quoted ones.
pub(crate) fn parts(text: &str) -> Result<Vec<String>, String> {
    let invalid = |cause: &str| format!("`{text}` is not a valid name: {cause}");
    let mut parts = Vec::new();
    let mut rest = text.trim_start();
    loop {
        let (part, after) = match rest.strip_prefix('"') {
            Some(inside) => {
                quoted(inside).ok_or_else(|| invalid("a double quote is not closed"))?
            }
            None => {
                let end = rest.find(|c| !may_stand_unquoted(c)).unwrap_or(rest.len());
                (rest[..end].to_ascii_lowercase(), &rest[end..])
            }
        };
        let after = after.trim_start();
        if !after.is_empty() && !after.starts_with('.') {
            return Err(invalid(
                "put double quotes around a part that holds spaces or punctuation",
            ));
        }
        if part.is_empty() || part.contains('\0') {
            return Err(invalid("a part is empty or holds a NUL"));
        }
        // Characters, not bytes: in a single-byte database encoding the name is that short.
        if part.chars().count() > MAX_IDENTIFIER_BYTES {
            return Err(invalid("Postgres keeps only the first 63 bytes of a name"));
        }
        parts.push(part);
        match after.strip_prefix('.') {
            Some(next) => rest = next.trim_start(),
            None => return Ok(parts),
        }
    }
}

fn may_stand_unquoted(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$' || !(c.is_ascii() || c.is_whitespace())
}

/// Reads up to the closing quote, and returns what follows it too.
fn quoted(mut rest: &str) -> Option<(String, &str)> {
    let mut part = String::new();
    loop {
        let (piece, after) = rest.split_once('"')?;
        part.push_str(piece);
        match after.strip_prefix('"') {
            Some(more) => {
                part.push('"');
                rest = more;
            }
            None => return Some((part, after)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_follow_sql() {
        for (typed, schema, name) in [
            ("Orders", "public", "orders"),
            (" Sales . Orders ", "sales", "orders"),
            (r#""My.Schema"."a ""b""""#, "My.Schema", r#"a "b""#),
            ("Заказы", "public", "Заказы"),
        ] {
            assert_eq!(table(typed), Ok((schema.to_owned(), name.to_owned())));
        }
        assert_eq!(column(r#""Zé""#).as_deref(), Ok("Zé"));
    }

    #[test]
    fn bad_names_say_why() {
        for (typed, cause) in [
            ("", "empty"),
            ("a.", "empty"),
            ("order items", "double quotes"),
            (r#""open"#, "not closed"),
            ("a.b.c", "schema.table"),
            (&"x".repeat(64), "63 bytes"),
        ] {
            assert!(table(typed).unwrap_err().contains(cause), "{typed}");
        }
    }
}
