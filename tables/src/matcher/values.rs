//! The columns that formulas read.

use std::borrow::Cow;

use nearblock::Columns;

use crate::chunk::Chunk;
use crate::error::Fault;
use crate::location::Table;
use crate::numbers::{is_missing, parse_number};

/// Some columns of a table, as formulas take them.
pub(super) struct FormulaValues<'a>(Vec<(usize, Values<'a>)>);

enum Values<'a> {
    Numbers(Vec<f64>),
    Text(Vec<Option<Cow<'a, str>>>),
}

impl<'a> FormulaValues<'a> {
    pub fn new(table: &'a Chunk, columns: &[usize]) -> Result<Self, Fault> {
        let read = |&column: &usize| {
            if let Some(numbers) = table.typed_numbers(column)? {
                return Ok((column, Values::Numbers(numbers)));
            }
            table.refuse_thousands(column)?;
            let mut texts = table.values(column)?;
            let is_decimal = |text: &&mut Cow<'_, str>| {
                text.contains(',') && !is_missing(text) && parse_number(text, true).is_some()
            };
            if table.has_decimal_commas() {
                texts
                    .iter_mut()
                    .flatten()
                    .filter(is_decimal)
                    .for_each(|text| *text = text.replace(',', ".").into());
            }
            Ok((column, Values::Text(texts)))
        };
        columns.iter().map(read).collect::<Result<_, Fault>>().map(Self)
    }

    /// The table's other columns are there by name alone, for a mistake to be told the nearest.
    pub fn columns(&self, table: &Chunk) -> Columns<'_> {
        let name = |column: usize| table.schema.field(column).name();
        let named = (0..table.schema.fields().len())
            .take(1_000)
            .fold(Columns::new(), |all, column| all.numbers(name(column), Vec::new()));
        self.0.iter().fold(named, |all, (column, values)| match values {
            Values::Numbers(numbers) => all.numbers(name(*column), numbers),
            Values::Text(texts) => all.text(name(*column), texts.iter().map(Option::as_deref)),
        })
    }
}
