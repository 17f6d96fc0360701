//! A file's bytes as UTF-8 text, as often as they are needed.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use indicatif::{HumanBytes, ProgressBar};

/// One row is held in memory whole, and a stray quote can make a row of all that follows it.
const ROW_BYTES: u64 = 8 << 20;

pub struct Source {
    pub file: File,
    /// Its extension is a hint at the format.
    pub name: String,
    /// The most that the file may hold once it is unzipped.
    pub max_bytes: u64,
    /// Advances by the file's length with each pass.
    pub progress: ProgressBar,
}

impl Source {
    /// `row` counts the bytes of the current row, and is for the reader to reset.
    pub(super) fn text<'a>(
        &'a self,
        encoding: Option<&'static Encoding>,
        progress: &ProgressBar,
        row: &'a Cell<u64>,
    ) -> io::Result<impl BufRead + use<'a>> {
        (&self.file).rewind()?;
        let mut stored = BufReader::with_capacity(1 << 16, progress.wrap_read(&self.file));
        let bytes: Box<dyn Read> = match stored.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(stored)),
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                return Err(io::Error::other("it is a workbook or a ZIP archive. Save the sheet as CSV"));
            }
            _ => Box::new(stored),
        };
        // UTF-8 passes through undecoded, so that a bad byte is refused where it stands and not replaced.
        let text = DecodeReaderBytesBuilder::new()
            .encoding(encoding.filter(|&encoding| encoding != UTF_8))
            .utf8_passthru(true)
            .bom_override(true)
            .strip_bom(true)
            .build(Bounded { bytes, total: 0, max: self.max_bytes, row });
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
    max: u64,
    row: &'a Cell<u64>,
}

impl<R: Read> Read for Bounded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.bytes.read(buffer)?;
        self.total += read as u64;
        self.row.set(self.row.get() + read as u64);
        let excess = if self.total > self.max {
            format!("it holds more than the limit of {}. Split it", HumanBytes(self.max))
        } else if self.row.get() > ROW_BYTES {
            format!(
                "the row is longer than the limit of {}. Look for an unclosed quote",
                HumanBytes(ROW_BYTES)
            )
        } else {
            return Ok(read);
        };
        Err(io::Error::new(io::ErrorKind::FileTooLarge, excess))
    }
}
