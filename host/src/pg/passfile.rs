//! Looks a password up in a `.pgpass` file.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// `wanted` is the host, port, database and user.
pub fn lookup(path: &Path, wanted: [&str; 4]) -> Option<String> {
    if std::fs::metadata(path).ok()?.permissions().mode() & 0o077 != 0 {
        tracing::warn!(
            "{} is ignored because others can read it; run chmod 600 on it",
            path.display()
        );
        return None;
    }
    let text =
        crate::text::read_file(path).inspect_err(|error| tracing::warn!("{error:#}")).ok()?;
    text.lines().filter(|line| !line.starts_with('#')).find_map(|line| password_in(line, wanted))
}

fn password_in(mut line: &str, wanted: [&str; 4]) -> Option<String> {
    for wanted in wanted {
        let any = line.starts_with("*:");
        if field(&mut line) != wanted && !any {
            return None;
        }
    }
    Some(field(&mut line)).filter(|password| !password.is_empty())
}

fn field(line: &mut &str) -> String {
    let (mut field, mut chars) = (String::new(), line.chars());
    while let Some(c) = chars.next().filter(|c| *c != ':') {
        field.push(if c == '\\' { chars.next().unwrap_or(c) } else { c });
    }
    *line = chars.as_str();
    field
}
