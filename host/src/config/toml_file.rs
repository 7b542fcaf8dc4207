//! TOML whose errors name the file and the line, but never quote it: it may hold a secret.

use std::ops::Range;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Error, Result, anyhow};
use serde::de::DeserializeOwned;
use toml::Spanned;

use crate::text;

pub struct TomlFile<'a> {
    pub path: &'a Path,
    pub text: &'a str,
}

impl TomlFile<'_> {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(self.text).map_err(|error| {
            self.error_at(error.span().unwrap_or_default(), &reworded(error.message()))
        })
    }

    pub fn error_at(&self, span: Range<usize>, problem: &str) -> Error {
        let line = 1 + self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        anyhow!("{}:{line}: {problem}", self.path.display())
    }

    /// Unwraps an optional value, unless `objection` has one.
    pub fn checked<T>(
        &self,
        value: Option<Spanned<T>>,
        objection: impl Fn(&T) -> Option<String>,
    ) -> Result<Option<T>> {
        let check = |value: Spanned<T>| match objection(value.get_ref()) {
            Some(problem) => Err(self.error_at(value.span(), &problem)),
            None => Ok(value.into_inner()),
        };
        value.map(check).transpose()
    }

    /// Parses a list of names, dropping repeats.
    pub fn names<T: FromStr<Err = String> + Ord + Clone>(
        &self,
        list: &[Spanned<String>],
    ) -> Result<Vec<T>> {
        let parse = |name: &Spanned<String>| {
            name.get_ref().parse().map_err(|problem: String| self.error_at(name.span(), &problem))
        };
        let mut names = list.iter().map(parse).collect::<Result<Vec<T>>>()?;
        let mut seen = std::collections::BTreeSet::new();
        names.retain(|name| seen.insert(name.clone()));
        Ok(names)
    }
}

/// Serde says "unknown field `a`, expected one of `b`, `c`".
fn reworded(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next() {
        Some(key) if message.starts_with("unknown field") => {
            let known: Vec<_> = quoted.collect();
            let nearest = text::suggestion(key, known.iter().copied());
            format!("unknown key `{key}`{nearest}; the keys here are {}", known.join(", "))
        }
        Some(key) if message.starts_with("missing field") => format!("`{key}` is missing; add it"),
        // Serde would quote the string, which may be a secret under the wrong key.
        _ => match message.rsplit_once(", expected ") {
            Some((found, wanted)) if found.contains("string \"") => {
                format!("expected {wanted}, not a string")
            }
            _ => message.to_owned(),
        },
    }
}
