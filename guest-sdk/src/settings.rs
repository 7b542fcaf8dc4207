//! Reads the `[settings]` table, with errors in the words of the person who typed it.

use serde::de::DeserializeOwned;

use crate::error::nearest;
use crate::{Error, Result};

pub(crate) fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    serde_path_to_error::deserialize(&mut deserializer).map_err(|error| {
        let text = error.inner().to_string();
        // The position is in JSON that the user never saw.
        let cause = text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause);
        let cause = with_suggestion(cause).unwrap_or_else(|| cause.to_owned());
        let cause = cause.replace("missing field `", "missing key `");
        match error.path().iter().next() {
            Some(_) => Error::new(format!("settings.{}: {cause}", error.path())),
            None => Error::new(format!("settings: {cause}")),
        }
    })
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`", its only list of the known keys.
fn with_suggestion(cause: &str) -> Option<String> {
    let (noun, rest) = match cause.strip_prefix("unknown field `") {
        Some(rest) => ("key", rest),
        None => ("value", cause.strip_prefix("unknown variant `")?),
    };
    let (typed, expected) = rest.rsplit_once("`, expected ").or(rest.rsplit_once("`, there "))?;
    Some(match nearest(typed, expected.split('`').skip(1).step_by(2)) {
        Some(near) => {
            format!("unknown {noun} `{typed}`; did you mean `{near}`? Expected {expected}")
        }
        None => format!("unknown {noun} `{typed}`; remove it, as none is expected here"),
    })
}

#[cfg(test)]
mod tests {
    use super::parse;
    use crate::Operation;

    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Settings {
        max_rows: u64,
        #[serde(default)]
        operations: Vec<Operation>,
    }

    #[test]
    fn errors_name_the_key() {
        for (json, expected) in [
            ("{}", "settings: missing key `max_rows`"),
            (
                r#"{"max_row":1}"#,
                "settings.max_row: unknown key `max_row`; did you mean `max_rows`?",
            ),
            (r#"{"max_rows":"x"}"#, "settings.max_rows: invalid type: string \"x\", expected u64"),
            (
                r#"{"operations":["updat"]}"#,
                "settings.operations[0]: unknown value `updat`; did you mean `update`?",
            ),
        ] {
            let error = parse::<Settings>(json).unwrap_err().to_string();
            assert!(error.starts_with(expected) && !error.contains("line"), "{error}");
        }
    }
}
