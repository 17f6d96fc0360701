//! How well a way of reading suits the cells of a column.

use crate::files::cells::Types;

/// A reading is given up once its misfits outnumber its fits by this many.
const MAX_LEAD: u64 = 100;
/// More different misfits than this are text in their own right, and not marks for a missing value.
const MAX_WORDS: usize = 3;
/// A spreadsheet's errors do not count among those.
const MAX_ERRORS: usize = 12;
/// Cells are few if those that fit are this many times more.
const FEW: u64 = 10;

#[derive(Clone, Debug)]
pub struct Sample {
    pub row: u64,
    pub text: String,
}

impl Sample {
    pub fn new(row: u64, text: &str) -> Self {
        Self { row, text: text.to_owned() }
    }
}

pub struct Evidence {
    /// Those that hold every cell that fits.
    pub types: Types,
    fits: u64,
    pub misfits: u64,
    /// The first of the different misfits, and how many of them are not a spreadsheet's errors.
    examples: Vec<Sample>,
    words: usize,
    /// The first cell that fits only if someone says that it should, and how many such there are.
    pub strained: Option<Sample>,
    strains: u64,
}

/// What keeps a reading from fitting, where that is little.
pub enum Obstacles<'a> {
    /// Every text that does.
    These(&'a [Sample]),
    /// The first of many different texts, in few cells.
    SuchAs(&'a Sample),
}

impl Default for Evidence {
    fn default() -> Self {
        Self {
            types: Types::ALL,
            fits: 0,
            misfits: 0,
            examples: Vec::new(),
            words: 0,
            strained: None,
            strains: 0,
        }
    }
}

impl Evidence {
    /// `fit` has the types that hold the cell, and whether it plainly is of them.
    pub fn add(&mut self, row: u64, text: &str, fit: Option<(Types, bool)>) {
        if let Some((types, plain)) = fit {
            self.fits += 1;
            self.types = self.types & types;
            if !plain {
                self.strains += 1;
                self.strained.get_or_insert_with(|| Sample::new(row, text));
            }
        } else {
            self.misfits += 1;
            if self.words <= MAX_WORDS && self.examples.iter().all(|example| example.text != text) {
                self.words += usize::from(!is_error(text) || self.examples.len() >= MAX_ERRORS);
                self.examples.push(Sample::new(row, text));
            }
        }
    }

    fn is_given_up(&self) -> bool {
        self.words > MAX_WORDS && self.misfits > self.fits + MAX_LEAD
    }

    pub fn fits_all(&self) -> bool {
        self.fits > 0 && self.misfits == 0
    }

    pub fn is_convincing(&self) -> bool {
        self.fits_all() && self.strained.is_none()
    }

    pub fn has_few_strains(&self) -> bool {
        self.strains * FEW <= self.fits
    }

    pub fn obstacles(&self) -> Option<Obstacles<'_>> {
        let first = self.examples.first()?;
        if self.words <= MAX_WORDS && self.fits >= self.words.max(1) as u64 {
            return Some(Obstacles::These(&self.examples));
        }
        (self.misfits * FEW <= self.fits).then_some(Obstacles::SuchAs(first))
    }
}

/// Such as `#N/A`, `#DIV/0!`, `#NAME?`, `#####` or `Err:502`.
fn is_error(text: &str) -> bool {
    text.starts_with('#') && (text.ends_with(['!', '?', '#']) || text.starts_with("#N"))
        || text.starts_with("Err:")
}

/// Two conventions, under which one text may mean different things.
pub struct Rivals<C> {
    readings: [(C, Evidence); 2],
    /// The first cell that both read, but not alike.
    pub disputed: Option<Sample>,
}

impl<C: Copy + PartialEq> Rivals<C> {
    pub fn new(conventions: [C; 2]) -> Self {
        Self { readings: conventions.map(|convention| (convention, Evidence::default())), disputed: None }
    }

    pub fn is_given_up(&self) -> bool {
        self.readings.iter().all(|(_, evidence)| evidence.is_given_up())
    }

    /// Returns the cell's value under a convention that reads it.
    pub fn add<T: PartialEq>(
        &mut self,
        row: u64,
        text: &str,
        parse: impl Fn(C) -> Option<T>,
        fit: fn(&T) -> (Types, bool),
    ) -> Option<T> {
        let [one, other] = self.readings.each_mut().map(|(convention, evidence)| {
            let value = parse(*convention);
            evidence.add(row, text, value.as_ref().map(fit));
            value
        });
        if one.is_some() && other.is_some() && one != other {
            self.disputed.get_or_insert_with(|| Sample::new(row, text));
        }
        one.or(other)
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
