//! What a column's cells look like.

use allot_model::FieldType;

use crate::files::cells::number::{DecimalMark, Number};
use crate::files::cells::time::{DateOrder, Moment};
use crate::files::cells::{Cell, Form, Types};

/// A reading is given up once its misfits outnumber its fits by this many.
const TIMEOUT: u64 = 100;
/// More different misfits than this are text in their own right, and not marks for a missing value.
const MAX_MISFITS: usize = 3;

#[derive(Clone, Debug)]
pub struct Sample {
    pub row: u64,
    pub text: String,
}

/// How well one way of reading suits a column.
pub struct Evidence {
    /// Those that hold every cell that fits.
    pub types: Types,
    fits: u64,
    misfits: u64,
    examples: Vec<Sample>,
    /// The first cell that fits only if someone says that it should.
    pub strained: Option<Sample>,
}

impl Default for Evidence {
    fn default() -> Self {
        Self { types: Types::ALL, fits: 0, misfits: 0, examples: Vec::new(), strained: None }
    }
}

impl Evidence {
    fn add(&mut self, row: u64, text: &str, fit: Option<(Types, bool)>) {
        let sample = || Sample { row, text: text.to_owned() };
        if let Some((types, plain)) = fit {
            self.fits += 1;
            self.types = self.types & types;
            if !plain {
                self.strained.get_or_insert_with(sample);
            }
        } else {
            self.misfits += 1;
            if self.examples.len() <= MAX_MISFITS && self.examples.iter().all(|example| example.text != text)
            {
                self.examples.push(sample());
            }
        }
    }

    fn is_given_up(&self) -> bool {
        self.misfits > self.fits + TIMEOUT
    }

    pub fn fits_all(&self) -> bool {
        self.fits > 0 && self.misfits == 0
    }

    pub fn is_convincing(&self) -> bool {
        self.fits_all() && self.strained.is_none()
    }

    /// The few texts that keep this reading from fitting, if few they are.
    pub fn obstacles(&self) -> &[Sample] {
        let few = self.examples.len() <= MAX_MISFITS && self.fits >= self.examples.len() as u64;
        if few && self.strained.is_none() && !self.is_given_up() { &self.examples } else { &[] }
    }
}

/// Two conventions, under which one text may mean different things.
pub struct Rivals<C> {
    readings: [(C, Evidence); 2],
    /// The first cell that both read, but not alike.
    pub disputed: Option<Sample>,
}

impl<C: Copy + PartialEq> Rivals<C> {
    fn new(conventions: [C; 2]) -> Self {
        Self { readings: conventions.map(|convention| (convention, Evidence::default())), disputed: None }
    }

    fn add<T: PartialEq>(
        &mut self,
        row: u64,
        text: &str,
        parse: impl Fn(C) -> Option<T>,
        fit: fn(&T) -> (Types, bool),
    ) {
        if self.readings.iter().all(|(_, evidence)| evidence.is_given_up()) {
            return;
        }
        let values = self.readings.each_mut().map(|(convention, evidence)| {
            let value = parse(*convention);
            evidence.add(row, text, value.as_ref().map(fit));
            value
        });
        if matches!(values, [Some(one), Some(other)] if one != other) {
            self.disputed.get_or_insert_with(|| Sample { row, text: text.to_owned() });
        }
    }

    pub fn under(&self, convention: C) -> &Evidence {
        &self.readings[usize::from(self.readings[1].0 == convention)].1
    }

    /// The convention that reads more of the cells.
    pub fn winner(&self) -> Option<C> {
        let [(first, one), (second, other)] = &self.readings;
        (one.misfits != other.misfits).then_some(if one.misfits < other.misfits { *first } else { *second })
    }
}

pub struct Looks {
    pub boolean: Evidence,
    pub number: Rivals<DecimalMark>,
    pub time: Rivals<DateOrder>,
    /// Every cell could be a date that a spreadsheet wrote as a count of days.
    pub serial: bool,
}

impl Default for Looks {
    fn default() -> Self {
        Self {
            boolean: Evidence::default(),
            number: Rivals::new([DecimalMark::Point, DecimalMark::Comma]),
            time: Rivals::new([DateOrder::Dmy, DateOrder::Mdy]),
            serial: true,
        }
    }
}

impl Looks {
    pub fn add(&mut self, row: u64, cell: &Cell) {
        let text = cell.text.trim();
        let is_boolean = text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false");
        self.boolean.add(row, text, is_boolean.then_some((Types::of(FieldType::Boolean), true)));
        let number =
            |mark| Number::parse(text, if cell.form == Form::Json { DecimalMark::Point } else { mark });
        self.number.add(row, text, number, |number| (number.types(), number.plain));
        self.serial = self.serial && Moment::of_serial(text).is_some();
        self.time.add(row, text, |order| Moment::parse(text, order), |moment| (moment.types(), moment.plain));
    }
}
