//! What a column's cells look like.

use allot_model::FieldType;

use super::evidence::{Evidence, Rivals, Sample};
use crate::files::cells::apostrophes::Apostrophes;
use crate::files::cells::number::DecimalMark;
use crate::files::cells::time::{DateOrder, Moment};
use crate::files::cells::unit::{Amount, Unit};
use crate::files::cells::{Cell, Types, ticked};

pub struct Looks {
    pub boolean: Evidence,
    pub number: Rivals<DecimalMark>,
    pub units: Units,
    pub versions: Versions,
    pub time: Rivals<DateOrder>,
    /// Every cell could be a date that a spreadsheet wrote as a count of days.
    pub serial: bool,
    pub apostrophes: Apostrophes,
}

/// The units of those cells that are numbers.
#[derive(Default)]
pub struct Units {
    pub first: Option<(Unit, Sample)>,
    /// The first number in another unit, and the first but zero that has none.
    pub differing: Option<Sample>,
    pub bare: Option<Sample>,
}

/// Finds numbers such as 1.1 and 1.10 in one column, which are alike as numbers and not as versions.
#[derive(Default)]
pub struct Versions {
    /// For each count of tenths, a bit for either spelling.
    seen: Vec<u8>,
    /// The longer of the first such pair.
    pub clash: Option<String>,
}

impl Default for Looks {
    fn default() -> Self {
        Self {
            boolean: Evidence::default(),
            number: Rivals::new([DecimalMark::Point, DecimalMark::Comma]),
            units: Units::default(),
            versions: Versions::default(),
            time: Rivals::new([DateOrder::Dmy, DateOrder::Mdy]),
            serial: true,
            apostrophes: Apostrophes::default(),
        }
    }
}

impl Looks {
    pub fn add(&mut self, row: u64, cell: &Cell) {
        let text = cell.text.trim();
        self.boolean.add(row, text, ticked(text).map(|_| (Types::of(FieldType::Boolean), true)));
        if !self.number.is_given_up() {
            let amount = Amount::of(text);
            let parse = |mark| amount.number(cell.mark(mark));
            if let Some(number) = self.number.add(row, text, parse, |number| (number.types(), number.plain)) {
                self.units.add(row, text, amount.unit, number.is_zero());
                self.versions.add(text);
            }
        }
        self.serial = self.serial && Moment::of_serial(text).is_some();
        if !self.time.is_given_up() {
            self.time.add(
                row,
                text,
                |order| Moment::parse(text, order),
                |moment| (moment.types(), moment.plain),
            );
        }
    }
}

impl Units {
    fn add(&mut self, row: u64, text: &str, unit: Option<Unit>, is_zero: bool) {
        let sample = || Sample::new(row, text);
        match (unit, &self.first) {
            (None, _) if !is_zero => _ = self.bare.get_or_insert_with(sample),
            (Some(unit), None) => self.first = Some((unit, sample())),
            (Some(unit), Some((first, _))) if unit != *first => _ = self.differing.get_or_insert_with(sample),
            _ => {}
        }
    }
}

impl Versions {
    fn add(&mut self, text: &str) {
        let Some((major, minor)) = text.split_once('.').filter(|(major, _)| major.len() <= 2) else { return };
        let (Ok(major), [tenth @ b'1'..=b'9', zero @ ..]) = (major.parse::<usize>(), minor.as_bytes()) else {
            return;
        };
        if matches!(zero, [] | [b'0']) {
            let tenths = 10 * major + usize::from(tenth - b'0');
            self.seen.resize(self.seen.len().max(tenths + 1), 0);
            self.seen[tenths] |= 1 << zero.len();
            if self.seen[tenths] == 0b11 {
                self.clash.get_or_insert_with(|| format!("{major}.{}0", tenths % 10));
            }
        }
    }
}
