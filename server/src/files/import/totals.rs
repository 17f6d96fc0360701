//! Recognises a last row that adds up the others.

use allot_store::Result;

use crate::files::cells::{Cell, number::DecimalMark, unit::Amount};
use crate::files::read::{Row, Table};

const LABELS: [&str; 16] = [
    "total",
    "totals",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "gesamtsumme",
    "totale",
    "totaal",
    "totalt",
    "suma",
    "somme",
    "razem",
    "итого",
    "合計",
    "合计",
];
const FOOTER_ROWS: u64 = 4;
const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];

/// A row that begins with a word such as "Total", or with an empty cell and has nothing but numbers.
pub struct Totals {
    pub row: u64,
    pub has_label: bool,
    /// More words follow the label, as they do in "Total Recall".
    may_be_a_name: bool,
    /// Its numbers with their columns, as each decimal mark would have them.
    numbers: Vec<(usize, [Option<f64>; 2])>,
}

impl Totals {
    /// Given each row in turn, it leaves `last` with a row of totals that only a short footer follows, if any does.
    pub fn track(last: &mut Option<Self>, row: &Row) {
        let is_footer = |totals: &Self| {
            totals.has_label && row.number <= totals.row + FOOTER_ROWS && row.cells().count() == 1
        };
        *last = Self::of(row).filter(|totals| !totals.numbers.is_empty()).or(last.take().filter(is_footer));
    }

    fn of(row: &Row) -> Option<Self> {
        let first = row.texts().find(|text| !text.is_empty())?;
        let words =
            first.split([' ', ':']).filter(|word| *word != "Grand" && *word != "grand" && *word != "GRAND");
        let has_label =
            words.take(1).any(|word| word.len() < 20 && LABELS.contains(&word.to_lowercase().as_str()));
        if !has_label && row.cell(0).is_some() {
            return None;
        }
        let may_be_a_name = first.contains(' ');
        let cells = row.cells().map(|(column, cell)| (column, values(cell)));
        let (numbers, texts): (Vec<_>, Vec<_>) =
            cells.partition(|(_, values)| values.iter().any(Option::is_some));
        (has_label || texts.is_empty()).then_some(Self { row: row.number, has_label, may_be_a_name, numbers })
    }

    /// Reads the file. Beside a label one sum is enough, since other cells may be averages.
    pub fn is_sum_of_the_others(&self, table: &Table) -> Result<bool> {
        let (mut sums, mut rows, mut all_begin) = (vec![[0.0; 2]; self.numbers.len()], 0, true);
        table.read(|row, _| {
            if row.number >= self.row {
                return Ok(());
            }
            (rows, all_begin) = (rows + 1, all_begin && row.cell(0).is_some());
            for ((column, _), sums) in self.numbers.iter().zip(&mut sums) {
                let values = row.cell(*column).map(values).unwrap_or_default();
                sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value.unwrap_or(0.0));
            }
            Ok(())
        })?;
        // A spreadsheet adds what it has, and shows it rounded to cents.
        let is_near = |(total, sum): (&Option<f64>, f64)| {
            total.is_some_and(|total| total != 0.0 && (total - sum).abs() <= 0.011 + 1e-6 * total.abs())
        };
        let mut adds_up =
            self.numbers.iter().zip(sums).map(|((_, totals), sums)| totals.iter().zip(sums).any(is_near));
        Ok(if self.has_label {
            (rows > 1 || !self.may_be_a_name) && adds_up.any(|it| it)
        } else {
            rows > 1 && all_begin && adds_up.all(|it| it)
        })
    }
}

fn values(cell: &Cell) -> [Option<f64>; 2] {
    let amount = Amount::of(cell.text.trim());
    MARKS.map(|mark| amount.number(cell.mark(mark))?.float())
}
