//! The two syntaxes of a libpq connection string, read into keys and values.
//!
//! No error quotes the string: any part of a mistyped one may be the password.

use std::collections::BTreeMap;

pub type Parameters = BTreeMap<String, String>;

pub fn parse(text: &str) -> Result<Parameters, &'static str> {
    // The end is left to each syntax: in pairs, a last space may be escaped.
    let text = text.trim_start_matches(is_space);
    match text.strip_prefix("postgresql://").or(text.strip_prefix("postgres://")) {
        Some(rest) => url(rest.trim_end_matches(is_space)),
        None => key_values(text),
    }
}

/// As for libpq: any other space, such as a no-break one, is part of a value.
fn is_space(c: char) -> bool {
    c.is_ascii() && c.is_whitespace()
}

fn key_values(mut rest: &str) -> Result<Parameters, &'static str> {
    let mut parameters = Parameters::new();
    while !rest.is_empty() {
        let (key, after) = (rest.split_once('='))
            .map(|(key, after)| (key.trim_end_matches(is_space), after.trim_start_matches(is_space)))
            .filter(|(key, _)| key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
            .ok_or("it is neither a postgresql:// URL nor key=value pairs, with single quotes around values that hold spaces")?;
        let quoted = after.starts_with('\'');
        let mut chars = after[usize::from(quoted)..].chars();
        let mut value = String::new();
        loop {
            match chars.next() {
                Some('\\') => value.extend(chars.next()),
                Some('\'') if quoted => break,
                Some(c) if quoted || !is_space(c) => value.push(c),
                None if quoted => return Err("a single quote is not closed"),
                _ => break,
            }
        }
        parameters.insert(key.to_owned(), value);
        rest = chars.as_str().trim_start_matches(is_space);
    }
    Ok(parameters)
}

fn url(rest: &str) -> Result<Parameters, &'static str> {
    const ESCAPE: &str = "percent-encode special characters in its password (`/` is %2F, `%` is %25), or use PGPASSWORD";
    let mut parameters = Parameters::new();
    let mut set = |key: &str, value: &str| {
        let is_escape = |after: &str| {
            after.get(..2).is_some_and(|hex| hex.bytes().all(|b| b.is_ascii_hexdigit()))
        };
        let decoded = percent_encoding::percent_decode_str(value).decode_utf8().ok();
        let decoded = decoded.filter(|_| value.split('%').skip(1).all(is_escape)).ok_or(ESCAPE)?;
        parameters.insert(key.to_owned(), decoded.into_owned());
        Ok::<_, &'static str>(())
    };
    let (credentials, rest) = match rest[..rest.find('/').unwrap_or(rest.len())].rfind('@') {
        Some(at) => (&rest[..at], &rest[at + 1..]),
        None => ("", rest),
    };
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
    if database.contains('@') {
        return Err(ESCAPE);
    }
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();
    if !ports.iter().all(|port| port.bytes().all(|byte| byte.is_ascii_digit())) {
        return Err(ESCAPE);
    }
    set("user", user)?;
    set("password", password)?;
    set("host", &hosts.join(","))?;
    set("port", &ports.join(","))?;
    set("dbname", database)?;
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        match pair.split_once('=').ok_or("a parameter after `?` has no `=`")? {
            ("ssl", "true") => set("sslmode", "require")?,
            (key, value) => set(key, value)?,
        }
    }
    Ok(parameters)
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|bracketed| bracketed.split_once(']')) {
        Some((address, after)) => (address, after.strip_prefix(':').unwrap_or(after)),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_syntaxes_give_the_same_parameters() {
        let from_url =
            parse("postgres://me:p%40ss%20'w@[::1]:5433,db2:5434/my%20db?sslmode=require");
        let from_pairs = parse(
            r"user = me password='p@ss \'w' host=::1,db2 port=5433,5434 dbname='my db' sslmode=require",
        );
        assert_eq!(from_url.as_ref().unwrap()["password"], "p@ss 'w");
        assert_eq!(from_url, from_pairs);
    }

    #[test]
    fn an_unescaped_password_is_explained_and_not_repeated() {
        for dsn in
            ["postgres://me:hunter/2@db/app", "postgres://me:hunter%2@db/app", "password=hunter 2"]
        {
            assert!(!parse(dsn).unwrap_err().contains("hunter"), "{dsn}");
        }
    }

    #[test]
    fn a_password_keeps_the_spaces_at_its_ends() {
        for (dsn, password) in [
            (r"password=\ a\ ", " a "),
            ("password=\u{a0}a\u{3000}", "\u{a0}a\u{3000}"),
            (" password = a\x0buser=me\r\n", "a"),
            (" postgres://db?password=a\u{a0}\r\n", "a\u{a0}"),
        ] {
            assert_eq!(parse(dsn).unwrap()["password"], password, "{dsn}");
        }
    }
}
