//! A file's bytes as UTF-8 text, as often as they are needed.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};

use allot_store::admission::Account;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use indicatif::{HumanBytes, ProgressBar};

/// One row is held in memory whole, and a stray quote can make a row of all that follows it.
pub(super) const ROW_BYTES: u64 = 8 << 20;
/// What a row may take once its lists and objects are parsed.
const PARSED_ROW_BYTES: usize = 64 << 20;
/// How many times over a row is in memory on its way to the store.
const ROW_COPIES: usize = 4;

/// What has been read of one row.
#[derive(Clone, Copy, Default)]
pub(super) struct RowSize {
    bytes: u64,
    parsed_bytes: usize,
}

/// The most that a text takes as values. A list may also be typed with semicolons.
pub(super) fn parsed_bytes(text: &[u8]) -> usize {
    text.iter().map(|&byte| 1 + allot_model::parsed_bytes(if byte == b';' { b',' } else { byte })).sum()
}

pub struct Source {
    pub file: File,
    /// Its extension is a hint at the format.
    pub name: String,
    /// The most that the file may hold once it is unzipped.
    pub max_bytes: u64,
    /// Advances by the file's length with each pass.
    pub progress: ProgressBar,
    /// On a server, it is charged for the largest row.
    pub account: Option<Account>,
}

impl Source {
    /// From the start, and unzipped if the file is gzipped.
    pub(super) fn bytes(&self, progress: &ProgressBar) -> io::Result<Box<dyn Read + '_>> {
        (&self.file).rewind()?;
        let mut stored = BufReader::with_capacity(1 << 16, progress.wrap_read(&self.file));
        Ok(match stored.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(stored)),
            _ => Box::new(stored),
        })
    }

    /// `row` counts the bytes of the current row, and is for the reader to reset.
    pub(super) fn text<'a>(
        &'a self,
        encoding: Option<&'static Encoding>,
        progress: &ProgressBar,
        row: &'a Cell<RowSize>,
    ) -> io::Result<impl BufRead + use<'a>> {
        let bytes = self.bytes(progress)?;
        // UTF-8 passes through undecoded, so that a bad byte is refused where it stands and not replaced.
        let text = DecodeReaderBytesBuilder::new()
            .encoding(encoding.filter(|&encoding| encoding != UTF_8))
            .utf8_passthru(true)
            .bom_override(true)
            .strip_bom(true)
            .build(Bounded { bytes, total: 0, source: self, row });
        Ok(BufReader::with_capacity(1 << 16, text))
    }

    /// In lower case, and without a final `.gz`.
    pub(super) fn extension(&self) -> String {
        let name = self.name.to_lowercase();
        name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, extension)| extension).to_owned()
    }
}

struct Bounded<'a, R> {
    bytes: R,
    total: u64,
    source: &'a Source,
    row: &'a Cell<RowSize>,
}

impl<R: Read> Read for Bounded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.bytes.read(buffer)?;
        self.total += read as u64;
        let mut row = self.row.get();
        (row.bytes, row.parsed_bytes) =
            (row.bytes + read as u64, row.parsed_bytes + parsed_bytes(&buffer[..read]));
        self.row.set(row);
        let excess = if self.total > self.source.max_bytes {
            format!("it holds more than the limit of {}. Split it", HumanBytes(self.source.max_bytes))
        } else if row.parsed_bytes > PARSED_ROW_BYTES {
            let most = PARSED_ROW_BYTES / parsed_bytes(b"0,") / 10_000 * 10_000;
            format!(
                "the row has more than the limit of {most} values. Look for an unclosed quote, or split it"
            )
        } else if row.bytes > ROW_BYTES {
            format!(
                "the row is longer than the limit of {}. Look for an unclosed quote",
                HumanBytes(ROW_BYTES)
            )
        } else {
            // A shorter row is among the batches, for which an import is charged in any case.
            if let Some(account) = self.source.account.as_ref().filter(|_| row.bytes > 128 << 10) {
                let reserve = account.reserve(ROW_COPIES * row.parsed_bytes);
                tokio::runtime::Handle::current().block_on(reserve).map_err(io::Error::other)?;
            }
            return Ok(read);
        };
        Err(io::Error::new(io::ErrorKind::FileTooLarge, excess))
    }
}
