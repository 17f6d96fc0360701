//! Recognises a last row that adds up the others.

use allot_store::Result;

use crate::files::cells::{Cell, number::DecimalMark, unit::Amount};
use crate::files::read::{Row, Table};

const LABELS: [&str; 17] = [
    "total",
    "totals",
    "grand total",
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
const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];

/// A row that begins with a word such as "Total", or with an empty cell and has nothing but numbers.
pub struct Totals {
    pub row: u64,
    pub has_label: bool,
    /// Its numbers with their columns, as each decimal mark would have them.
    numbers: Vec<(usize, [Option<f64>; 2])>,
}

impl Totals {
    pub fn of(row: &Row) -> Option<Self> {
        let first = row.texts().find(|text| !text.is_empty())?.trim_end_matches(':').trim();
        let has_label = first.len() < 20 && LABELS.contains(&first.to_lowercase().as_str());
        if !has_label && row.cell(0).is_some() {
            return None;
        }
        let cells = row.cells().map(|(column, cell)| (column, values(cell)));
        let (numbers, texts): (Vec<_>, Vec<_>) =
            cells.partition(|(_, values)| values.iter().any(Option::is_some));
        (has_label || texts.is_empty()).then_some(Self { row: row.number, has_label, numbers })
    }

    /// Reads the file. Beside a label one sum is enough, since other cells may be averages.
    pub fn is_sum_of_the_others(&self, table: &Table) -> Result<bool> {
        let (mut sums, mut rows, mut all_begin) = (vec![[0.0; 2]; self.numbers.len()], 0, true);
        table.read(|row, _| {
            if row.number == self.row {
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
        Ok(if self.has_label { adds_up.any(|it| it) } else { rows > 1 && all_begin && adds_up.all(|it| it) })
    }
}

fn values(cell: &Cell) -> [Option<f64>; 2] {
    let amount = Amount::of(cell.text.trim());
    MARKS.map(|mark| amount.number(cell.mark(mark))?.float())
}
