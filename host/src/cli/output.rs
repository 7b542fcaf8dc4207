//! Standard output for results, standard error for logs. Everything printed for people passes
//! through here, and is made safe for a terminal on the way.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use tracing_subscriber::fmt::format;

use crate::text::{printable, printable_lines};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

pub struct Out {
    stdout: BufWriter<Stdout>,
    /// Follows `NO_COLOR`, `CLICOLOR_FORCE`, and whether it is a terminal.
    colored: bool,
}

struct Stdout {
    outlives_reader: bool,
}

impl Stdout {
    fn excuse<T>(&self, result: io::Result<T>, instead: T) -> io::Result<T> {
        match result {
            Err(error) if self.outlives_reader && error.kind() == io::ErrorKind::BrokenPipe => {
                Ok(instead)
            }
            result => result,
        }
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.excuse(io::stdout().write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.excuse(io::stdout().flush(), ())
    }
}

impl Out {
    pub fn new() -> Self {
        let colored = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        let stdout = Stdout { outlives_reader: false };
        Self { stdout: BufWriter::with_capacity(64 << 10, stdout), colored }
    }

    /// For a command whose exit status is a judgement: it runs to its end even if nobody reads on.
    pub fn outlive_reader(&mut self) {
        self.stdout.get_mut().outlives_reader = true;
    }

    /// Continues the line.
    pub fn put(&mut self, style: Style, text: impl Display) -> Result<&mut Self> {
        let style = if self.colored { style } else { PLAIN };
        write!(self.stdout, "{style}{}{style:#}", printable(&text.to_string()))?;
        Ok(self)
    }

    /// Ends the line with this text.
    pub fn line(&mut self, text: impl Display) -> Result<()> {
        self.styled_line(PLAIN, text)
    }

    pub fn styled_line(&mut self, style: Style, text: impl Display) -> Result<()> {
        self.put(style, text)?.raw("\n")
    }

    /// For text that is for programs, or is already safe.
    pub fn raw(&mut self, text: &str) -> Result<()> {
        Ok(self.stdout.write_all(text.as_bytes())?)
    }

    pub fn json_line(&mut self, json: &str) -> Result<()> {
        self.raw(json)?;
        self.raw("\n")
    }

    /// The start of a line that is too long to hold.
    pub fn json_part(&mut self, json: &str) -> Result<()> {
        self.raw(json)
    }

    pub fn json(&mut self, value: &impl serde::Serialize) -> Result<()> {
        self.json_line(&serde_json::to_string(value)?)
    }

    /// Rows in aligned columns, under a heading unless it is empty.
    pub fn table(
        &mut self,
        heading: &[&str],
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Result<()> {
        let mut table = comfy_table::Table::new();
        table.load_style(comfy_table::presets::NOTHING);
        if !heading.is_empty() {
            table.set_header(heading);
        }
        table
            .add_rows(rows.into_iter().map(|row| {
                row.iter().map(|cell| printable(cell).into_owned()).collect::<Vec<_>>()
            }));
        for column in table.column_iter_mut() {
            column.set_padding((0, 2));
        }
        for (index, line) in table.lines().enumerate() {
            self.styled_line(
                if index == 0 && !heading.is_empty() { DIM } else { PLAIN },
                line.trim_end(),
            )?;
        }
        Ok(())
    }

    /// Logs why an answer may be incomplete, after what has been printed of it.
    pub fn warn(&mut self, warnings: &[String]) -> Result<()> {
        self.flush()?;
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.stdout.flush()
    }
}

/// `PGWITNESS_LOG` overrides the level.
pub fn start_logging(default: tracing::Level) {
    let level =
        std::env::var("PGWITNESS_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(default);
    let escaped =
        format::debug_fn(|writer, _, value| writer.write_str(&printable(&format!("{value:?}"))));
    let only_ours = tracing_subscriber::filter::Targets::new().with_target("pgwitness", level);
    let colored = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_ansi(colored)
        .with_target(false);
    use tracing_subscriber::prelude::*;
    // A log that cannot be written must not stop the witness.
    let _ = tracing_subscriber::registry()
        .with(layer.fmt_fields(escaped).log_internal_errors(false))
        .with(only_ours)
        .try_init();
}

pub fn print_error(error: &anyhow::Error) {
    let _ = writeln!(
        anstream::stderr(),
        "{BAD}error:{BAD:#} {}",
        printable_lines(&format!("{error:#}"))
    );
}

/// The reader of standard output has gone, as `head` does.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
