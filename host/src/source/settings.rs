//! The settings of the host's sessions. They are sent in `options`, the one start-up parameter that
//! proxies pass on, where they outrank `ALTER ROLE` and a config reload. Then they are read back.

use std::collections::HashMap;

use crate::pg::dsn::Server;
use crate::pg::{Dsn, Error, pooler};

/// Each is spelt as `pg_settings` gives it back.
const OF_EVERY_SESSION: [(&str, &str); 15] = [
    // Values are sent as text, and these decide the text.
    ("TimeZone", "UTC"),
    ("DateStyle", "ISO, YMD"),
    ("IntervalStyle", "postgres"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
    ("lc_monetary", "C"),
    ("search_path", "pg_catalog"),
    ("quote_all_identifiers", "off"),
    ("client_min_messages", "warning"),
    // A role's own defaults must not cut the work short, or make it wait.
    ("lock_timeout", "0"),
    ("idle_session_timeout", "0"),
    ("idle_in_transaction_session_timeout", "0"),
    ("default_transaction_isolation", "read committed"),
    ("default_transaction_deferrable", "off"),
    ("jit", "off"),
];

/// Its one value is for [`Settings::verify`].
pub const READ_BACK: &str = "SELECT pg_catalog.json_object_agg(name, setting)::text \
     FROM pg_catalog.pg_settings WHERE source IN ('client', 'session')";

pub struct Settings(Vec<(&'static str, String)>);

impl Settings {
    pub fn with(own: &[(&'static str, &str)]) -> Self {
        let all = OF_EVERY_SESSION.iter().chain(own);
        Self(all.map(|(name, value)| (*name, (*value).to_owned())).collect())
    }

    /// After the DSN's own, so that these win.
    pub fn options(&self, dsn: &Dsn) -> String {
        let mut options = dsn.get("options").unwrap_or_default().to_owned();
        for (name, value) in &self.0 {
            options += &format!(" -c {name}={}", value.replace(' ', r"\ "));
        }
        options
    }

    pub fn verify(&self, read_back: &str, server: &Server) -> Result<(), Error> {
        let found: HashMap<String, String> = serde_json::from_str(read_back).unwrap_or_default();
        match self.0.iter().find(|(name, value)| found.get(*name) != Some(value)) {
            None => Ok(()),
            Some((name, _)) => Err(Error::Refused(format!(
                "the session's {name} did not reach the server, so {}",
                pooler::advice(server)
            ))),
        }
    }
}
