//! Records as people read them.

use anstyle::Style;
use anyhow::Result;

use super::output::{BAD, BOLD, DIM, DOUBTFUL, GOOD, Out, PLAIN};
use crate::evidence::Value;
use crate::evidence::change::Change;
use crate::evidence::handled::Mark;
use crate::evidence::op::Op;
use crate::evidence::packed::PackedImage;
use crate::evidence::record::{Class, Gap, PluginInForce, Record};
use crate::evidence::transaction::{Activity, Transaction, flag};
use crate::evidence::verdict::Verdict;
use crate::text::{counted, first_few, shortened};

const VALUE_BYTES_SHOWN: usize = 200;

pub fn verdict_style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Clean => GOOD,
        Verdict::Pending => DIM,
        Verdict::Unverifiable => DOUBTFUL,
        Verdict::Violation => BAD,
    }
}

fn class_style(class: Class) -> Style {
    match class {
        Class::Note => DIM,
        Class::Gap => DOUBTFUL,
        Class::Violation => BAD,
    }
}

/// Who did it.
pub fn author(tx: &Transaction) -> String {
    let Some(id) = tx.action_field("action_id") else { return tx.class.to_string() };
    let agent = tx.action_field("agent_id").map(|agent| format!(" by {agent}"));
    let role = tx.action_field("db_role").map(|role| format!(" as {role}"));
    let class = (tx.class != crate::evidence::attribution::Attribution::Bound)
        .then(|| format!(" ({})", tx.class));
    [Some(format!("action {id}")), agent, role, class].into_iter().flatten().collect()
}

fn counts(activity: &Activity) -> String {
    let present = Op::ALL.into_iter().filter(|op| activity.counts.of(*op) > 0);
    format!(
        "{}: {}",
        activity.table.name,
        first_few(present.map(|op| counted(activity.counts.of(op), op.word())), ", ")
    )
}

/// The start of a transaction's line: when, its verdict, and who.
pub fn heading<'o>(out: &'o mut Out, tx: &Transaction, verdict: Verdict) -> Result<&'o mut Out> {
    out.put(DIM, format_args!("{}  {}  ", tx.committed_at.brief(), tx.commit_lsn))?;
    out.put(verdict_style(verdict), format_args!("{verdict:<12}"))?
        .put(PLAIN, format_args!("  {}", author(tx)))
}

/// A transaction in one line.
pub fn transaction(
    out: &mut Out,
    tx: &Transaction,
    verdict: Verdict,
    has_whole_rest: bool,
) -> Result<()> {
    let tables = if tx.tables.is_empty() {
        "no changes seen".into()
    } else {
        first_few(tx.tables.iter().map(counts), "; ")
    };
    heading(out, tx, verdict)?.put(PLAIN, format_args!("  {tables}"))?;
    let flags = tx.flags.iter().filter(|it| !has_whole_rest || *it != flag::IMAGES_TRUNCATED);
    let flags = first_few(flags, ", ");
    out.styled_line(DOUBTFUL, if flags.is_empty() { flags } else { format!("  [{flags}]") })
}

/// The line that a replay's findings follow.
pub fn subject(out: &mut Out, record: &Record) -> Result<()> {
    match record {
        Record::Transaction(tx) => {
            out.styled_line(DIM, format_args!("{}  {}", tx.commit_lsn, author(tx)))
        }
        record => other(out, record),
    }
}

/// The rest of a line on a finding.
pub fn finding(out: &mut Out, record: &Record) -> Result<()> {
    let Some(it) = record.concern() else { return Ok(()) };
    out.put(class_style(it.class), it.class)?;
    out.put(BOLD, format_args!(" {} {}", it.plugin.unwrap_or_default(), it.code))?
        .line(format_args!(": {}{}", it.message, record.caveat()))
}

/// The line under a finding or gap that has been acknowledged.
pub fn mark(out: &mut Out, mark: Option<&Mark>) -> Result<()> {
    let Some(Mark { at, by, note, .. }) = mark else { return Ok(()) };
    out.styled_line(DIM, format_args!("    handled by {by} at {}: {note}", at.brief()))
}

pub fn gap(gap: &Gap) -> String {
    let end = gap.to_lsn.map_or(" on".into(), |to| format!(" to {to}"));
    format!(
        "{}{} in {}, from {}{end}: {}",
        gap.code,
        gap.severity.map(|severity| format!(" ({severity})")).unwrap_or_default(),
        first_few(&gap.tables, ", "),
        gap.from_lsn,
        gap.detail
    )
}

pub fn plugin(it: &PluginInForce) -> String {
    let mut scope = Vec::from_iter(it.is_shadow().then(|| "shadow".to_owned()));
    scope.extend(it.only_roles.as_ref().map(|roles| format!("only {}", roles.join(", "))));
    scope.extend(
        (!it.except_roles.is_empty()).then(|| format!("except {}", it.except_roles.join(", "))),
    );
    let scope = if scope.is_empty() { String::new() } else { format!(" ({})", scope.join("; ")) };
    format!("{} {}{scope}", it.plugin, it.version)
}

/// Any other record in one line.
pub fn other(out: &mut Out, record: &Record) -> Result<()> {
    out.put(DIM, format_args!("{}  ", record.time().brief()))?;
    let (style, label, text) = match record {
        Record::Boundary(boundary) => {
            (BOLD, "boundary", format!("watching {}", first_few(boundary.watched(), ", ")))
        }
        Record::Gap(it) => (
            DOUBTFUL,
            "gap",
            format!(
                "{} {} {}",
                it.id,
                if it.to_lsn.is_some() { "closed:" } else { "opened:" },
                gap(it)
            ),
        ),
        Record::Checkpoint(checkpoint) => {
            (DIM, "checkpoint", format!("complete through {}", checkpoint.complete_through))
        }
        Record::Halt(halt) => (BAD, "halt", format!("{}: {}", halt.code, halt.detail)),
        Record::Event(event) => (DOUBTFUL, "event", format!("{}: {}", event.code, event.detail)),
        Record::Plugins(list) if list.plugins.is_empty() => (BOLD, "plugins", "none".into()),
        Record::Plugins(list) => {
            (BOLD, "plugins", first_few(list.plugins.iter().map(plugin), ", "))
        }
        Record::Rows(rows) => {
            let (table, from) = (&rows.table().name, rows.label.snapshot.exact_from);
            (BOLD, "snapshot", format!("of {table}, exact from {from}"))
        }
        Record::Transaction(_) | Record::Changes(_) | Record::Finding(_) => {
            return finding(out, record);
        }
    };
    out.put(style, label)?.line(format_args!(" {text}"))
}

/// A transaction in full, but for its changes.
pub fn details<'a>(
    out: &mut Out,
    tx: &Transaction,
    verdict: Verdict,
    findings: impl Iterator<Item = (&'a Record, Option<&'a Mark>)>,
    gaps: impl Iterator<Item = (&'a Gap, Option<&'a Mark>)>,
) -> Result<()> {
    out.put(verdict_style(verdict), verdict)?.put(PLAIN, format_args!("  {}", author(tx)))?;
    out.styled_line(DIM, format_args!("  {} UTC at {}", tx.committed_at.brief(), tx.commit_lsn))?;
    for activity in &tx.tables {
        let changed = first_few(
            activity.changed_by_name().map(|(column, count)| format!("{column} in {count}")),
            ", ",
        );
        out.put(PLAIN, format_args!("  {}", counts(activity)))?;
        out.line(if changed.is_empty() { changed } else { format!(", changing {changed}") })?;
    }
    if !tx.flags.is_empty() {
        out.styled_line(DOUBTFUL, format_args!("  flags: {}", tx.flags.join(", ")))?;
    }
    for (record, handled) in findings {
        finding(out.put(PLAIN, "  ")?, record)?;
        mark(out, handled)?;
    }
    for (covering, handled) in gaps {
        out.put(DOUBTFUL, "  inside gap ")?.line(gap(covering))?;
        mark(out, handled)?;
    }
    Ok(())
}

/// The line that stands for the changes that are not shown.
pub fn more(out: &mut Out, tx: &Transaction, shown: u64, kept: u64) -> Result<()> {
    if tx.total > shown {
        let kept = if tx.total > kept {
            format!(" (images are kept of {kept} in all)")
        } else {
            String::new()
        };
        out.styled_line(DIM, format_args!("    … and {} more{kept}", tx.total - shown))?;
    }
    Ok(())
}

/// A change on one line: its key, then old → new for an update, or the row.
pub fn change(out: &mut Out, change: Change<'_>) -> Result<()> {
    let Change { table, packed, .. } = change;
    let cell = |image: PackedImage<'_>, position: usize| {
        Some(format!("{}={}", table.layout.columns[position].name, value(&image.get(position))?))
    };
    out.put(DIM, format_args!("    #{} ", packed.seq()))?
        .put(BOLD, format_args!("{} {}", packed.op().word(), table.name))?;
    let Some(image) = change.key_image() else { return out.line("") };
    for part in
        table.layout.key.iter().filter_map(|column| cell(image, table.layout.position(column)?))
    {
        out.put(BOLD, format_args!(" {part}"))?;
    }
    let positions = 0..table.layout.columns.len();
    match (packed.old_image(), packed.new_image()) {
        (Some(old), Some(new))
            if positions
                .clone()
                .all(|i| old.get(i) != Value::Absent || new.get(i) == Value::Absent) =>
        {
            for position in packed.changed() {
                let [old, new] =
                    [old, new].map(|image| value(&image.get(position)).unwrap_or_default());
                out.put(PLAIN, format_args!("  {}: ", table.layout.columns[position].name))?;
                out.put(anstyle::AnsiColor::Red.on_default(), old)?
                    .put(PLAIN, " → ")?
                    .put(GOOD, new)?;
            }
            out.styled_line(
                DIM,
                if packed.changed().next().is_none() { "  no value changed" } else { "" },
            )
        }
        (_, new) => {
            for text in positions
                .filter(|i| !table.key_positions().contains(i))
                .filter_map(|i| cell(new.unwrap_or(image), i))
            {
                out.put(PLAIN, format_args!("  {text}"))?;
            }
            out.styled_line(
                DIM,
                if packed.op() == Op::Update { "  (the old row is unknown)" } else { "" },
            )
        }
    }
}

/// Text is quoted as in SQL, so that no value can pass for NULL or for another column.
fn value(value: &Value<'_>) -> Option<String> {
    Some(match value {
        Value::Absent => return None,
        Value::Null => "NULL".into(),
        Value::NotSent => "(unchanged)".into(),
        Value::Text(text)
            if (1..40).contains(&text.len())
                && text.bytes().all(|b| b.is_ascii_digit() || b".-".contains(&b)) =>
        {
            text.to_string()
        }
        Value::Text(text) => {
            format!("'{}'", shortened(text, VALUE_BYTES_SHOWN).replace('\'', "''"))
        }
        Value::Sensitive(digest) => {
            format!("(sensitive {})", shortened(digest.rsplit(':').next().unwrap_or_default(), 11))
        }
        Value::Raw(bytes) => format!("\\x{}", shortened(&hex::encode(bytes), VALUE_BYTES_SHOWN)),
        Value::Cut { bytes, .. } => format!("({bytes} bytes, too large to keep)"),
    })
}
