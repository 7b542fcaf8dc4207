//! Recording files: JSON Lines, plain or compressed with Zstandard.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use indicatif::ProgressBar;

use crate::evidence::encode;
use crate::evidence::record::Record;
use crate::text;

/// Above the longest line that the host can write: 16 MiB of images, every byte escaped.
const MAX_LINE_BYTES: u64 = 128 << 20;
/// Decompressed size may be this many times the compressed size read so far. Real recordings,
/// with a hash on every line, stay far below.
const MAX_EXPANSION: u64 = 10_000;
const FREE_EXPANSION_BYTES: u64 = 256 << 20;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const BUFFER_BYTES: usize = 256 << 10;

/// The non-blank lines of a recording.
pub struct Lines {
    pub name: String,
    /// Unless it is a stream, which can be read only once.
    pub file: Option<PathBuf>,
    reader: BufReader<Box<dyn Read + Send>>,
    /// Counts the file's own bytes, whether or not it is shown.
    pub progress: ProgressBar,
    expanded: u64,
    number: u64,
    line: Vec<u8>,
}

impl Lines {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let progress = ProgressBar::hidden();
        let (name, source): (_, Box<dyn Read + Send>) = if path.as_os_str() == "-" {
            ("standard input".into(), Box::new(io::stdin()))
        } else {
            let file =
                File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
            progress.set_length(file.metadata()?.len());
            (path.display().to_string(), Box::new(file))
        };
        let mut source = progress.wrap_read(source);
        let mut magic = Vec::new();
        source
            .by_ref()
            .take(4)
            .read_to_end(&mut magic)
            .with_context(|| format!("cannot read {name}"))?;
        if magic.starts_with(&GZIP_MAGIC) {
            bail!("{name} is compressed with gzip; pipe it through `gunzip -c`, or use zstd");
        }
        if magic.contains(&0) && magic.is_ascii() {
            bail!("{name} is not UTF-8 text, nor UTF-16 with a byte-order mark; save it as UTF-8");
        }
        let compressed = magic == ZSTD_MAGIC;
        let source = io::Cursor::new(magic).chain(source);
        let source: Box<dyn Read + Send> =
            if compressed { Box::new(zstd::Decoder::new(source)?) } else { Box::new(source) };
        let reader =
            BufReader::with_capacity(BUFFER_BYTES, Box::new(text::decoded(source)) as Box<_>);
        let file = Some(path.to_owned()).filter(|path| path.as_os_str() != "-" && path.is_file());
        Ok(Self { name, file, reader, progress, expanded: 0, number: 0, line: Vec::new() })
    }

    /// The next line and its number.
    pub fn next(&mut self) -> Result<Option<(u64, &str)>> {
        loop {
            self.line.clear();
            self.number += 1;
            let read =
                self.reader.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut self.line);
            let bytes = read.map_err(|error| {
                self.error(&format!(
                    "the file is cut off or damaged ({error}); copy or record it again"
                ))
            })? as u64;
            self.expanded += bytes;
            if bytes > MAX_LINE_BYTES {
                return Err(self.error("the line is longer than the limit of 128 MiB; a recording holds one record on each line"));
            }
            if self.expanded > FREE_EXPANSION_BYTES
                && self.expanded / MAX_EXPANSION > self.progress.position()
            {
                return Err(self.error(&format!(
                    "the file decompresses past the limit of {MAX_EXPANSION} times its size; if it is a recording, decompress it first"
                )));
            }
            if bytes == 0 {
                return Ok(None);
            }
            if !self.line.trim_ascii().is_empty() {
                return match str::from_utf8(self.line.trim_ascii_end()) {
                    Ok(line) => Ok(Some((self.number, line))),
                    Err(error) if error.error_len().is_none() => {
                        Err(self.error("the line is cut off in the middle of a character"))
                    }
                    Err(_) => Err(self.error("the line is not UTF-8; save the file as UTF-8")),
                };
            }
            self.skip_blank_run();
        }
    }

    /// All that is left, for a document that is spread over lines. It counts as one for the limit.
    pub fn rest(&mut self) -> Result<String> {
        let mut text = String::new();
        while let Some((_, line)) = self.next()? {
            text.extend([line, "\n"]);
            if text.len() as u64 > MAX_LINE_BYTES {
                return Err(self.error("the document is larger than the limit of 128 MiB"));
            }
        }
        Ok(text)
    }

    /// Passes blank lines in bulk, so that a file of nothing else is refused as quickly as any.
    fn skip_blank_run(&mut self) {
        let buffered = self.reader.buffer();
        let blank = &buffered[..buffered.len() - buffered.trim_ascii_start().len()];
        let bytes = memchr::memrchr(b'\n', blank).map_or(0, |last| last + 1);
        self.number += memchr::memchr_iter(b'\n', blank).count() as u64;
        self.expanded += bytes as u64;
        self.reader.consume(bytes);
    }

    fn error(&self, cause: &str) -> anyhow::Error {
        anyhow!("{}:{}: {cause}", self.name, self.number)
    }
}

/// Writes a recording, compressed if its name ends in `.zst`.
pub struct Writer {
    out: Box<dyn Write + Send>,
    line: Vec<u8>,
}

impl Writer {
    /// `-` is standard output. A file holds row values, so only its owner can read it.
    pub fn create(path: &Path) -> Result<Self> {
        let out: Box<dyn Write + Send> = if path.as_os_str() == "-" {
            Box::new(BufWriter::new(io::stdout()))
        } else {
            let file =
                File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
            let file = file.with_context(|| format!("cannot write {}", path.display()))?;
            match path.extension() {
                Some(extension) if extension == "zst" => {
                    Box::new(zstd::Encoder::new(file, 0)?.auto_finish())
                }
                _ => Box::new(BufWriter::new(file)),
            }
        };
        Ok(Self { out, line: Vec::new() })
    }

    /// A transaction is followed by its rest.
    pub fn write(&mut self, record: &Record) -> io::Result<()> {
        self.write_line(record)?;
        let Some(tx) = record.transaction() else { return Ok(()) };
        (0..tx.part_count())
            .try_for_each(|it| self.write_line(&Record::Changes(tx.part(it)?.into())))
    }

    fn write_line(&mut self, record: &Record) -> io::Result<()> {
        encode::draft(&mut self.line, record, None);
        self.line.push(b'\n');
        self.out.write_all(&self.line)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
