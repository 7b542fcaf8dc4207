//! What people type: names, positions, times and connection strings read back as they were meant.

#![no_main]

use std::fmt::{Debug, Display};
use std::str::FromStr;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use pgwitness_fuzz::conninfo;
use pgwitness_fuzz::evidence::name::{self, ColumnName, TableName};
use pgwitness_fuzz::evidence::{Lsn, Time};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some(&bytes) = input.first_chunk() {
        reads_back(Lsn(u64::from_be_bytes(bytes)));
        reads_back(Time::from_postgres_micros(i64::from_be_bytes(bytes)));
    }
    let Ok(text) = str::from_utf8(input) else { return };
    names(text);
    if let Ok(lsn) = text.parse::<Lsn>() {
        assert!(text.bytes().all(|byte| byte == b'/' || byte.is_ascii_hexdigit()));
        reads_back(lsn);
    }
    if let Ok(time) = text.parse::<Time>() {
        reads_back(time);
    }
    if let Ok(parameters) = conninfo::parse(text) {
        connection(&parameters);
    }
    // Any text can be a password.
    connection(&[("password".to_owned(), text.to_owned())].into());
});

fn reads_back<T: Display + Debug + PartialEq + FromStr<Err = String>>(value: T) {
    assert_eq!(value.to_string().parse(), Ok(value));
}

fn names(text: &str) {
    if let Ok(parsed) = text.parse() {
        table(&parsed);
    }
    if let Ok(parsed) = text.parse() {
        column(&parsed);
    }
    if let Ok(parsed) = name::column(text) {
        assert_eq!(name::column(&name::typed_part(&parsed)), Ok(parsed));
    }
    // Whatever a catalog can hold can be typed.
    if (1..=63).contains(&text.len()) && !text.contains('\0') {
        let table = TableName { schema: text.to_owned(), name: text.to_owned() };
        column(&ColumnName { table, column: text.to_owned() });
    }
}

fn table(name: &TableName) {
    assert_eq!(name.typed().parse().as_ref(), Ok(name));
    assert_eq!(name.sql().parse().as_ref(), Ok(name));
    assert!(name.is(&name.to_string()));
}

fn column(name: &ColumnName) {
    assert_eq!(name.typed().parse().as_ref(), Ok(name));
    table(&name.table);
}

/// Writes the parameters in each syntax, and reads them back.
fn connection(parameters: &conninfo::Parameters) {
    let mut plain = parameters.clone();
    // A URL can hold keys that pairs cannot, and gives `ssl` a meaning of its own.
    plain.retain(|key, _| key != "ssl" && key.bytes().all(|byte| byte.is_ascii_lowercase()));
    let (mut quoted, mut escaped) = (String::new(), String::new());
    let mut url = "postgresql://?".to_owned();
    for (key, value) in &plain {
        quoted += &format!("{key} = '{}' ", value.replace('\\', r"\\").replace('\'', r"\'"));
        url += &format!("{key}={}&", utf8_percent_encode(value, NON_ALPHANUMERIC));
        escaped += &format!(" {key}={}", if value.is_empty() { "''" } else { "" });
        for c in value.chars() {
            // All that libpq needs escaped outside quotes.
            escaped.extend(" \t\n\x0b\x0c\r'\\".contains(c).then_some('\\').into_iter().chain([c]));
        }
    }
    assert_eq!(conninfo::parse(&quoted).as_ref(), Ok(&plain));
    assert_eq!(conninfo::parse(&escaped).as_ref(), Ok(&plain));

    let mut from_url = conninfo::parse(&url).unwrap();
    from_url.retain(|key, value| !value.is_empty() || plain.contains_key(key));
    assert_eq!(from_url, plain);
    if let Some(password) = plain.get("password") {
        let encoded = utf8_percent_encode(password, NON_ALPHANUMERIC);
        let read = conninfo::parse(&format!("postgres://me:{encoded}@db/app")).unwrap();
        assert_eq!((&read["password"], &*read["host"]), (password, "db"));
    }
}
