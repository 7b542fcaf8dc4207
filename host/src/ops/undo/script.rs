//! Writes the script: fixed SQL around the plan.
//!
//! Names and values are only ever in the plan, a JSON document in one dollar-quoted string. The SQL
//! quotes them itself, with `format`, when it runs.

use std::io::{self, Write};

use anyhow::Context;
use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter};
use sha2::{Digest, Sha256};

use super::plan::Plan;
use super::{Error, MAX_PLAN_BYTES, Refusal, Summary};
use crate::evidence::transaction::Transaction;
use crate::text::printable;

const FRAME: &str = include_str!("sql/frame.sql");
const PREPARATION: [&str; 5] = [
    include_str!("sql/begin.sql"),
    include_str!("sql/check_tables.sql"),
    include_str!("sql/check_reach.sql"),
    include_str!("sql/expressions.sql"),
    include_str!("sql/find_rows.sql"),
];
const READ_SECRETS: &str = include_str!("sql/read_secrets.sql");
const WRITE_ROWS: &str = include_str!("sql/write_rows.sql");

pub fn of(tx: &Transaction, plan: &Plan<'_>, summary: &Summary) -> Result<String, Error> {
    let json = inert_json(plan).context("cannot encode the rows")?;
    if json.len() > MAX_PLAN_BYTES {
        return Err(Refusal::TooLarge.into());
    }
    // A row has the key of its `now` at first, and that of its `before` in the end.
    let [first, last] = ["now", "before"].map(|side| READ_SECRETS.replace("@side", side));
    let steps = [&*PREPARATION.join("\n"), &first, WRITE_ROWS, &last];
    // The plan goes in last, so that nothing in it is taken for a placeholder.
    let body = FRAME
        .replace("@steps", &steps.join("\n"))
        .replace("@checksum", &hex::encode(Sha256::digest(&json)))
        .replace("@plan", &json);
    Ok(heading(tx, plan.dry_run, summary) + &body)
}

/// For a script that is large enough to endanger a small server.
pub fn memory_warning(script_bytes: usize) -> Option<String> {
    // As measured on narrow rows.
    const MEMORY_PER_BYTE: usize = 40;
    let gib = (script_bytes * MEMORY_PER_BYTE) >> 30;
    (gib > 0).then(|| format!("running this script may take the server over {gib} GiB of memory"))
}

fn heading(tx: &Transaction, is_dry_run: bool, summary: &Summary) -> String {
    let Summary { commit_lsn, action_id, insert, update, delete, .. } = summary;
    let mut lines =
        vec![format!("Undoes transaction {commit_lsn}, committed at {}.", tx.committed_at)];
    lines.extend(tx.action_field("action_id").map(|id| format!("That was the action {id}.")));
    lines.push(format!(
        "Rows: {insert} to insert, {update} to update, {delete} to delete, {} left out.",
        summary.left_out.len()
    ));
    lines.extend(summary.warnings.iter().map(|warning| format!("Warning: {warning}.")));
    lines.push(
        "Its DDL, and what it wrote to tables that are not watched, stay as they are.".into(),
    );
    lines.push("Run it within a day, with psql -f, as an agent or a service role.".into());
    lines.push(if is_dry_run {
        "This is a dry run: it checks everything, and changes nothing.".into()
    } else {
        format!("It does all of this or nothing, once, as the action {action_id}.")
    });
    lines.iter().map(|line| format!("-- {}\n", printable(line))).collect()
}

/// JSON whose strings hold no `$`, no `"`, no line break and no control of a terminal. So none can
/// end the dollar quote, and psql reads each as a mere quoted name even if the script's start is lost.
pub fn inert_json(value: &impl Serialize) -> io::Result<String> {
    let mut bytes = Vec::new();
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, Inert::default()))?;
    String::from_utf8(bytes).map_err(io::Error::other)
}

/// Starts a line for each table, column and row.
#[derive(Default)]
struct Inert {
    arrays_open: usize,
}

fn write_escaped<W: ?Sized + Write>(writer: &mut W, character: char) -> io::Result<()> {
    write!(writer, "\\u{:04x}", u32::from(character))
}

impl Formatter for Inert {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        writer: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        if !fragment.contains('$') && printable(fragment) == fragment {
            return writer.write_all(fragment.as_bytes());
        }
        for character in fragment.chars() {
            let mut buffer = [0; 4];
            let text = &*character.encode_utf8(&mut buffer);
            if character == '$' || printable(text) != text {
                write_escaped(writer, character)?;
            } else {
                writer.write_all(text.as_bytes())?;
            }
        }
        Ok(())
    }

    fn write_char_escape<W: ?Sized + Write>(
        &mut self,
        writer: &mut W,
        escape: CharEscape,
    ) -> io::Result<()> {
        match escape {
            CharEscape::Quote => write_escaped(writer, '"'),
            other => CompactFormatter.write_char_escape(writer, other),
        }
    }

    fn begin_array<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.arrays_open += 1;
        writer.write_all(b"[")
    }

    fn end_array<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.arrays_open -= 1;
        writer.write_all(b"]")
    }

    fn begin_object<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        writer.write_all(match self.arrays_open {
            1 => b"\n{",
            2 => b"\n  {",
            _ => b"{",
        })
    }
}
