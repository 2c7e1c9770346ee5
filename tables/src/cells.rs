//! Parsed records of CSV or JSON Lines, beside the bytes that they came from.

use std::borrow::Cow;
use std::ops::Range;

use crate::error::Fault;
use crate::location::Table;
use crate::records::Text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Syntax {
    Delimited(u8),
    /// A cell is the JSON text of its value, and empty where the row lacks it.
    Json,
}

#[derive(Debug)]
pub(crate) struct Cells {
    pub syntax: Syntax,
    pub source: Text,
    /// Where each row lies in the source, and whether any reader finds one cell for each column there.
    pub rows: Vec<(Range<usize>, bool)>,
    columns: usize,
    /// Where each cell lies in the source, a row at a time.
    spans: Vec<Span>,
}

/// The start and the end of some bytes.
pub(crate) type Span = [u32; 2];

/// A CSV cell without its quotes, and without any padding outside them.
#[inline]
pub(crate) fn unquoted(cell: &[u8]) -> Cow<'_, [u8]> {
    let [b'"', inner @ ..] = &cell[cell.iter().take_while(|&&byte| byte == b' ').count()..] else {
        return cell.into();
    };
    if let [text @ .., b'"'] = inner
        && memchr::memchr(b'"', text).is_none()
    {
        return text.into();
    }
    let (mut text, mut rest) = (Vec::new(), inner);
    loop {
        let (piece, after) = rest.split_at(memchr::memchr(b'"', rest).unwrap_or(rest.len()));
        text.extend_from_slice(piece);
        let [b'"', b'"', more @ ..] = after else {
            // In `"Joe" Bar` the quotes are part of the text.
            return if after.trim_ascii_end().len() > 1 { cell.into() } else { text.into() };
        };
        text.push(b'"');
        rest = more;
    }
}

impl Cells {
    /// With no source yet, for one of `size` bytes.
    pub fn new(syntax: Syntax, columns: usize, size: usize) -> Result<Self, Fault> {
        u32::try_from(size).map_err(|_| "a table that is read whole must be under 4 GiB")?;
        Ok(Self {
            syntax,
            source: Text::default(),
            rows: Vec::new(),
            columns,
            spans: Vec::with_capacity(size / 12),
        })
    }

    /// Adds a row. Where it has too few cells, the rest are empty.
    #[inline]
    pub fn push(&mut self, row: Range<usize>, cells: &[Span], is_usual: bool) {
        self.rows.push((row, is_usual && cells.len() == self.columns));
        self.spans.extend_from_slice(cells);
        self.spans.resize(self.rows.len() * self.columns, [0; 2]);
    }

    #[inline]
    pub fn bytes(&self, row: usize, column: usize) -> Cow<'_, [u8]> {
        let [start, end] = self.spans[row * self.columns + column];
        let cell = &self.source.bytes[start as usize..end as usize];
        if self.syntax == Syntax::Json { cell.into() } else { unquoted(cell) }
    }

    /// The cell as it was written, without its quotes. An empty CSV cell is missing.
    #[inline]
    pub fn written(&self, row: usize, column: usize) -> Result<Option<Cow<'_, str>>, Fault> {
        let not_text = || self.fault(row, "the text is not UTF-8; save the file as UTF-8".into());
        let text = match self.bytes(row, column) {
            Cow::Borrowed(bytes) => str::from_utf8(bytes).map_err(|_| not_text())?,
            Cow::Owned(bytes) => {
                return Ok(Some(String::from_utf8(bytes).map_err(|_| not_text())?.into())
                    .filter(|text: &Cow<'_, str>| !text.is_empty()));
            }
        };
        Ok(match (self.syntax, text) {
            (_, "") | (Syntax::Json, "null") => None,
            (Syntax::Json, _) if text.starts_with('"') => Some(match text.contains('\\') {
                true => serde_json::from_str::<String>(text)
                    .map_err(|cause| self.fault(row, cause.to_string()))?
                    .into(),
                false => text[1..text.len() - 1].into(),
            }),
            _ => Some(text.into()),
        })
    }
}

impl Table for Cells {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    /// Without a CSV cell's padding.
    #[inline]
    fn value(&self, row: usize, column: usize) -> Result<Option<Cow<'_, str>>, Fault> {
        Ok(match (self.syntax, self.written(row, column)?) {
            (Syntax::Delimited(_), Some(Cow::Borrowed(text))) => {
                Some(text.trim()).filter(|text| !text.is_empty()).map(Into::into)
            }
            (Syntax::Delimited(_), Some(text)) => Some(text.trim().to_owned().into()),
            (_, value) => value,
        })
    }

    /// Whether a comma in a number can only be its decimal mark. Elsewhere it may part thousands.
    fn has_decimal_commas(&self) -> bool {
        self.syntax == Syntax::Delimited(b';')
    }

    fn fault(&self, row: usize, cause: String) -> Fault {
        format!("line {}: {cause}", self.source.line_at(self.rows[row].0.start)).into()
    }
}
