//! A primary key as the bytes that a row is filed under.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

/// How a key column's type compares, where that is not as its text does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Equality {
    Text,
    Number,
    Caseless,
    Unpadded,
}

impl Equality {
    pub fn of(type_name: &str) -> Self {
        match type_name {
            "int2" | "int4" | "int8" | "oid" | "numeric" => Self::Number,
            "uuid" | "citext" => Self::Caseless,
            "bpchar" => Self::Unpadded,
            _ => Self::Text,
        }
    }

    /// Whether a row could have this key in a form that is filed apart. Only the server's locale
    /// knows the cases of letters past ASCII.
    pub fn may_miss(self, text: &str) -> bool {
        self == Self::Caseless && !text.is_ascii()
    }

    /// Appends one part of a key. Its length leads, so that whole numbers sort as Postgres sends them.
    pub fn append(self, text: &str, key: &mut Vec<u8>) {
        let text = match self {
            Self::Text => text.into(),
            Self::Number => plain_number(text),
            Self::Caseless => text.to_ascii_lowercase().into(),
            Self::Unpadded => text.trim_end_matches(' ').into(),
        };
        match u8::try_from(text.len()) {
            Ok(length) if length < u8::MAX => key.push(length),
            _ => key.extend([u8::MAX].into_iter().chain((text.len() as u64).to_be_bytes())),
        }
        key.extend(text.as_bytes());
    }
}

/// Without the zeros and the sign that do not change its value.
fn plain_number(text: &str) -> Cow<'_, str> {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let is_plain = whole.len() == text.len() && !whole.starts_with('0');
    if is_plain || !is_digits(whole) || !is_digits(fraction) || whole.len() + fraction.len() == 0 {
        return text.into();
    }
    let sign = if text.starts_with('-') { "-" } else { "" };
    match (whole.trim_start_matches('0'), fraction.trim_end_matches('0')) {
        ("", "") => "0".into(),
        (whole, "") => format!("{sign}{whole}").into(),
        (whole, fraction) => format!("{sign}{whole}.{fraction}").into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(type_name: &str, parts: &[&str]) -> Vec<u8> {
        let mut key = Vec::new();
        parts.iter().for_each(|part| Equality::of(type_name).append(part, &mut key));
        key
    }

    #[test]
    fn keys_are_equal_when_postgres_would_find_them_so() {
        for (type_name, a, b, is_equal) in [
            ("int4", "42", "+042.00", true),
            ("numeric", "-0.0", "0", true),
            ("numeric", "0.50", ".5", true),
            ("numeric", "100", "1", false),
            ("numeric", "-1", "1", false),
            ("int4", "", "0", false),
            ("text", "042", "42", false),
            ("uuid", "A0EE", "a0ee", true),
            ("citext", "É", "é", false),
            ("bpchar", "ab  ", "ab", true),
            ("varchar", "ab ", "ab", false),
        ] {
            assert_eq!(key(type_name, &[a]) == key(type_name, &[b]), is_equal, "{a} {b}");
        }
        assert_ne!(key("text", &["a", "bc"]), key("text", &["ab", "c"]));
        assert!(key("int4", &["9"]) < key("int4", &["10"]));
    }
}
