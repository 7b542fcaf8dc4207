//! Config text in which `${NAME}` stands for an environment variable.

use std::fmt;

use anyhow::{Context, Result};
use serde::Deserialize;

/// Read only when it is needed, so that `init` runs before the witness has a password.
#[derive(Default, Clone, PartialEq, Eq, Deserialize)]
pub struct EnvText(String);

impl From<&str> for EnvText {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl EnvText {
    /// `key` names the setting in errors.
    pub fn resolve(&self, key: &str) -> Result<String> {
        let mut resolved = String::new();
        let mut rest = self.0.as_str();
        while let Some((before, after)) = rest.split_once("${") {
            let (name, after) =
                after.split_once('}').filter(|(name, _)| is_variable(name)).with_context(|| {
                    format!("{key} has a `${{` that does not start a `${{VARIABLE}}`")
                })?;
            let value =
                std::env::var(name).ok().filter(|value| !value.is_empty()).with_context(|| {
                    format!(
                        "{key} reads the environment variable {name}, which is not set; export it"
                    )
                })?;
            resolved.extend([before, &value]);
            rest = after;
        }
        Ok(resolved + rest)
    }

    /// The variable's name, if the text is that and nothing else.
    pub fn sole_variable(&self) -> Option<&str> {
        self.0.strip_prefix("${")?.strip_suffix('}').filter(|name| is_variable(name))
    }
}

fn is_variable(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl fmt::Debug for EnvText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}
