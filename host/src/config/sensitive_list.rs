//! The config file's `sensitive_columns` and `sensitive_key`, as of this instant.
//!
//! A changed config takes a moment to be noticed, and may then be refused or have to wait. A column
//! that it lists must not be stored meanwhile as text, or as a digest that can be guessed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use toml::de::{DeTable, DeValue};

use super::env_text::EnvText;
use crate::evidence::conceal::Concealer;
use crate::evidence::name::ColumnName;
use crate::files::Stamp;
use crate::text;

const SAVING_TRIES: u32 = 200;
const SAVING_PAUSE: Duration = Duration::from_millis(5);

pub struct Listed {
    pub columns: Vec<ColumnName>,
    /// `None` if the file names no key.
    pub keyed: Option<Concealer>,
}

pub struct SensitiveList {
    path: PathBuf,
    read_at: Option<Stamp>,
}

impl SensitiveList {
    pub fn of(path: &Path) -> Self {
        Self { path: path.to_owned(), read_at: None }
    }

    /// `None` unless the file has changed. Cheap enough for every read of the stream.
    pub async fn poll(&mut self) -> Option<Listed> {
        if Stamp::of(&self.path) == self.read_at {
            return None;
        }
        // An editor empties the file, or moves it aside, before it writes the new one.
        for _ in 0..SAVING_TRIES {
            self.read_at = Stamp::of(&self.path);
            match text::read_file(&self.path) {
                Ok(text) if !text.is_empty() => return Some(read(&text)),
                _ => tokio::time::sleep(SAVING_PAUSE).await,
            }
        }
        None
    }
}

fn read(text: &str) -> Listed {
    let names = setting(text, "sensitive_columns");
    let names = names.iter().filter_map(DeValue::as_array).flatten();
    let key = setting(text, "sensitive_key");
    Listed {
        columns: names.filter_map(|name| name.get_ref().as_str()?.parse().ok()).collect(),
        keyed: key.and_then(|key| keyed(key.as_str().unwrap_or_default())),
    }
}

fn setting<'a>(text: &'a str, key: &str) -> Option<DeValue<'a>> {
    if let Ok(file) = DeTable::parse(text) {
        return Some(file.get_ref().get("witness")?.get_ref().get(key)?.get_ref().clone());
    }
    // A mistake can swallow the lines after it, so start at the setting itself.
    let is_comment =
        |start: usize| text[..start].rsplit('\n').next().is_some_and(|it| it.contains('#'));
    let (start, _) = text.match_indices(key).find(|(start, _)| !is_comment(*start))?;
    let (rest, _errors) = DeTable::parse_recoverable(&text[start..]);
    Some(rest.get_ref().get(key)?.get_ref().clone())
}

/// A key that cannot be had, as when its variable needs a restart, is stood in for by a random one.
fn keyed(setting: &str) -> Option<Concealer> {
    super::keyed_concealer(&EnvText::from(setting)).ok().or_else(|| {
        let mut key = [0; 32];
        getrandom::fill(&mut key).ok().map(|()| Concealer::keyed(&key))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_file_that_is_being_saved_is_waited_for() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut list = SensitiveList::of(file.path());
        let save = async {
            std::fs::write(file.path(), "witness.sensitive_columns = ['t.ssn']").unwrap();
        };
        let (listed, ()) = tokio::join!(biased; list.poll(), save);
        assert_eq!(listed.unwrap().columns, ["t.ssn".parse().unwrap()]);
    }

    #[test]
    fn a_mistake_elsewhere_in_the_file_hides_no_name() {
        for mistake in [
            "look_interval = 1s",
            "slot = 'open",
            "max_images",
            "unknown = 1",
            "[x # sensitive_columns = []",
        ] {
            for (before, after) in [(mistake, ""), ("", mistake)] {
                let file =
                    format!("[witness]\n{before}\nsensitive_columns = ['t.ssn', '']\n{after}");
                assert_eq!(read(&file).columns, ["t.ssn".parse().unwrap()], "{file}");
            }
        }
    }
}
