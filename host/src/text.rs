//! Text that comes from outside: reading it, bounding it, and showing it safely.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// The most that a config or settings file may hold.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Passes UTF-8 through and converts UTF-16 that has a byte-order mark, dropping the mark.
pub fn decoded(reader: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader)
}

/// Reads a small text file as an editor may have saved it.
pub fn read_file(path: &Path) -> Result<String> {
    let cannot_read = || format!("cannot read {}", path.display());
    let file = File::open(path).with_context(cannot_read)?;
    let mut bytes = Vec::new();
    decoded(file).take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).with_context(cannot_read)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        bail!("{} is larger than the limit of 1 MiB; is it the right file?", path.display());
    }
    match String::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => Ok(text),
        _ => bail!("{} is not UTF-8 text; save it as UTF-8", path.display()),
    }
}

/// Escapes whatever could move the cursor, recolour or reorder a terminal's line.
pub fn printable(text: &str) -> Cow<'_, str> {
    let unsafe_char =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(unsafe_char) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if unsafe_char(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    Cow::Owned(safe)
}

/// Like [`printable`], for a message whose own line breaks should stay.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// Cuts to at most `max_bytes`, marking the cut.
pub fn shortened(text: &str, max_bytes: usize) -> Cow<'_, str> {
    if text.len() <= max_bytes {
        return Cow::Borrowed(text);
    }
    let end = text.floor_char_boundary(max_bytes.saturating_sub('…'.len_utf8()));
    Cow::Owned(format!("{}…", &text[..end]))
}

/// A clause that offers the candidate nearest to a misspelt `name`, or nothing.
pub fn suggestion<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    // Comparing takes the product of two lengths, in memory too. No `schema.table` is longer.
    let is_short = |text: &str| text.chars().nth(127).is_none();
    let name = name.to_lowercase();
    candidates
        .into_iter()
        .filter(|known| is_short(&name) && is_short(known))
        .map(|known| (strsim::normalized_damerau_levenshtein(&name, &known.to_lowercase()), known))
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .filter(|(similarity, _)| *similarity >= 0.4)
        .map(|(_, nearest)| format!(" (did you mean `{nearest}`?)"))
        .unwrap_or_default()
}

/// Why a word does not parse as one of an enum's.
pub fn not_one_of<T: strum::VariantNames>(word: &str) -> String {
    format!("`{word}` is not one of {}", T::VARIANTS.join(", "))
}

/// Joins the first items of a list that may be long, and counts the rest.
pub fn first_few(items: impl IntoIterator<Item: ToString>, separator: &str) -> String {
    const SHOWN: usize = 8;
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    shown.extend(
        Some(items.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")),
    );
    shown.join(separator)
}

/// `1 row`, `2 rows`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_controls_are_escaped() {
        assert_eq!(printable("a\x1b[2J\n\u{202e}é"), "a\\u{1b}[2J\\n\\u{202e}é");
    }

    #[test]
    fn a_cut_respects_characters_and_the_limit() {
        assert_eq!(shortened("日本語です", 10), "日本…");
        assert_eq!(shortened("short", 10), "short");
    }

    #[test]
    fn only_what_could_be_a_name_gets_a_suggestion() {
        assert_eq!(suggestion("Ordres", ["users", "orders"]), " (did you mean `orders`?)");
        let long = "a".repeat(20_000);
        assert_eq!(suggestion(&format!("{long}b"), [&*long]), "");
    }
}
