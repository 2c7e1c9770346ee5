//! CSV, TSV, JSON Lines and GeoJSON. Where the input has the same syntax, its rows' bytes are copied.

use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{LazyLock, OnceLock};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_cast::cast;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_json::writer::{EncoderOptions, NullableEncoder, make_encoder};
use arrow_schema::{DataType, FieldRef, Fields, SchemaRef};
use flate2::Compression;
use flate2::write::GzEncoder;

use super::{Format, Rows};
use crate::cells::{Cells, Syntax};
use crate::chunk::Body;
use crate::error::Fault;
use crate::json::is_nested;

static JSON: LazyLock<EncoderOptions> = LazyLock::new(|| EncoderOptions::default().with_explicit_nulls(true));

pub(super) struct Layout {
    syntax: Syntax,
    /// The rows are then features, each with its geometry in the last column, and come in one part.
    is_geojson: bool,
    is_gzipped: bool,
    /// The input's and then the added ones.
    fields: Vec<FieldRef>,
    /// Whether any text beyond ASCII has been added, and the refusal of the first bytes copied that are not UTF-8.
    has_added_utf8: AtomicBool,
    other_encoding: OnceLock<String>,
}

/// One column, ready to be written a cell at a time.
enum Printer<'a> {
    Text(&'a StringArray),
    /// With whether it can never need quotes.
    Plain(ArrayFormatter<'a>, bool),
    Json(NullableEncoder<'a>),
    RawJson(&'a StringArray),
}

impl Layout {
    pub fn new(format: Format, schema: &SchemaRef, added: &Fields, is_gzipped: bool) -> Self {
        let syntax = if let Format::Text(syntax) = format { syntax } else { Syntax::Json };
        Self {
            syntax,
            is_geojson: format == Format::GeoJson,
            is_gzipped,
            fields: schema.fields().iter().chain(added).cloned().collect(),
            has_added_utf8: added.iter().any(|field| !field.name().is_ascii()).into(),
            other_encoding: OnceLock::new(),
        }
    }

    pub fn start(&self, out: &mut impl Write) -> Result<(), Fault> {
        let mut bytes = Vec::new();
        if let Syntax::Delimited(delimiter) = self.syntax {
            for field in &self.fields {
                push_cell(field.name().as_bytes(), delimiter, &mut bytes);
                bytes.push(delimiter);
            }
            end_row(b"\n", &mut bytes);
        } else if self.is_geojson {
            bytes.extend(br#"{"type":"FeatureCollection","features":["#);
        }
        Ok(out.write_all(&self.pack(bytes)?)?)
    }

    pub fn end(&self, out: &mut impl Write) -> Result<(), Fault> {
        if self.is_geojson {
            out.write_all(&self.pack(b"\n]}\n".to_vec())?)?;
        }
        Ok(())
    }

    /// Parts that are gzipped apart make one gzip file together.
    pub fn pack(&self, bytes: Vec<u8>) -> std::io::Result<Vec<u8>> {
        if !self.is_gzipped {
            return Ok(bytes);
        }
        let mut packed = GzEncoder::new(Vec::new(), Compression::new(3));
        packed.write_all(&bytes).and_then(|()| packed.finish())
    }

    /// Text in a code page is copied as it is, so no text in UTF-8 may be put beside it.
    fn check_encoding(&self, cells: &Cells, added: &[ArrayRef]) -> Result<(), Fault> {
        let is_ascii = |column: &ArrayRef| {
            let values = column.as_any_dictionary_opt().map_or(column, |labels| labels.values());
            let texts = values.data_type().is_string().then(|| cast(column, &DataType::Utf8));
            texts.and_then(Result::ok).is_none_or(|texts| texts.as_string::<i32>().is_ascii())
        };
        if added.iter().all(|column| column.data_type().is_numeric()) && !self.has_added_utf8.load(SeqCst) {
            return Ok(());
        }
        self.has_added_utf8.fetch_or(!added.iter().all(is_ascii), SeqCst);
        if let Err(fault) = str::from_utf8(&cells.source.bytes) {
            let line = cells.source.line_at(fault.valid_up_to());
            self.other_encoding.get_or_init(|| {
                format!("line {line}: the text is not UTF-8, but the blocks' that is added is; save the file as UTF-8")
            });
        }
        let refusal = self.other_encoding.get().filter(|_| self.has_added_utf8.load(SeqCst));
        refusal.map_or(Ok(()), |refusal| Err(refusal.as_str().into()))
    }

    pub fn encode(&self, &Rows { chunk, sources, added }: &Rows<'_>, out: &mut Vec<u8>) -> Result<(), Fault> {
        let own = chunk.schema.fields().len();
        let cells = match (&chunk.body, self.syntax) {
            (Body::Cells(cells), _)
                if matches!(cells.syntax, Syntax::Json) == matches!(self.syntax, Syntax::Json) =>
            {
                Some(cells)
            }
            _ => None,
        };
        cells.map_or(Ok(()), |cells| self.check_encoding(cells, added))?;
        let first = if cells.is_some() { own } else { 0 };
        let arrays = (first..own)
            .map(
                |column| {
                    if self.syntax == Syntax::Json { chunk.array(column) } else { chunk.as_written(column) }
                },
            )
            .chain(added.iter().cloned().map(Ok))
            .collect::<Result<Vec<_>, _>>()?;
        let printers = self.fields[first..]
            .iter()
            .zip(&arrays)
            .map(|(field, array)| Printer::new(field, array, self.syntax));
        let mut printers = printers.collect::<Result<Vec<_>, _>>()?;
        let keys: Vec<_> = self.fields[first..]
            .iter()
            .map(|field| serde_json::Value::from(&field.name()[..]).to_string() + ":")
            .collect();
        let (mut scratch, properties) = (String::new(), printers.len() - usize::from(self.is_geojson));
        out.reserve(
            cells.map_or(0, |cells| cells.source.bytes.len() / cells.rows.len().max(1) + 24 * added.len())
                * sources.len(),
        );

        for (entry, &row) in sources.values().iter().enumerate() {
            let at = |column: usize| if first + column < own { row as usize } else { entry };
            let record = cells.map(|cells| (cells, &cells.rows[row as usize]));
            let Syntax::Delimited(delimiter) = self.syntax else {
                if self.is_geojson {
                    out.extend(
                        if entry == 0 { "\n" } else { ",\n" }
                            .bytes()
                            .chain(*br#"{"type":"Feature","properties":"#),
                    );
                }
                let object = record.map_or(&b"{"[..], |(cells, (span, _))| {
                    cells.source.bytes[span.start..span.end - 1].trim_ascii_end()
                });
                out.extend_from_slice(object);
                out.extend((object.len() > 1).then_some(b','));
                for column in 0..properties {
                    out.extend_from_slice(keys[column].as_bytes());
                    printers[column].json(at(column), out);
                    out.push(b',');
                }
                end_row(if self.is_geojson { br#"},"geometry":"# } else { b"}\n" }, out);
                if let Some(geometry) = printers.get_mut(properties) {
                    geometry.json(entry, out);
                    out.push(b'}');
                }
                continue;
            };
            match record {
                Some((cells, (span, true))) if cells.syntax == self.syntax => {
                    out.extend_from_slice(&cells.source.bytes[span.clone()]);
                    out.push(delimiter);
                }
                Some((cells, _)) => (0..own).for_each(|column| {
                    push_cell(&cells.bytes(row as usize, column), delimiter, out);
                    out.push(delimiter);
                }),
                None => {}
            }
            for (column, printer) in printers.iter_mut().enumerate() {
                printer.cell(at(column), delimiter, &mut scratch, out)?;
                out.push(delimiter);
            }
            end_row(b"\n", out);
        }
        Ok(())
    }
}

impl<'a> Printer<'a> {
    fn new(field: &'a FieldRef, array: &'a ArrayRef, syntax: Syntax) -> Result<Self, Fault> {
        let unwritable = |cause| format!("column `{}` cannot be written as text: {cause}", field.name());
        Ok(match (array.as_string_opt(), syntax) {
            (Some(texts), Syntax::Json) if is_nested(field) => Self::RawJson(texts),
            (Some(texts), Syntax::Delimited(_)) => Self::Text(texts),
            _ if syntax == Syntax::Json || array.data_type().is_nested() => {
                Self::Json(make_encoder(field, array, &JSON).map_err(unwritable)?)
            }
            _ => Self::Plain(
                ArrayFormatter::try_new(array, &const { FormatOptions::new() }).map_err(unwritable)?,
                array.data_type().is_numeric(),
            ),
        })
    }

    #[inline]
    fn json(&mut self, row: usize, out: &mut Vec<u8>) {
        match self {
            Self::Json(encoder) if !encoder.is_null(row) => encoder.encode(row, out),
            Self::RawJson(texts) if texts.is_valid(row) => out.extend_from_slice(texts.value(row).as_bytes()),
            _ => out.extend_from_slice(b"null"),
        }
    }

    #[inline]
    fn cell(
        &mut self,
        row: usize,
        delimiter: u8,
        scratch: &mut String,
        out: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        match self {
            Self::Text(texts) | Self::RawJson(texts) if texts.is_valid(row) => {
                push_cell(texts.value(row).as_bytes(), delimiter, out)
            }
            Self::Plain(formatter, is_number) => {
                scratch.clear();
                formatter.value(row).write(scratch)?;
                if *is_number {
                    out.extend_from_slice(scratch.as_bytes())
                } else {
                    push_cell(scratch.as_bytes(), delimiter, out)
                }
            }
            Self::Json(encoder) if !encoder.is_null(row) => {
                let mut json = Vec::new();
                encoder.encode(row, &mut json);
                push_cell(&json, delimiter, out);
            }
            _ => {}
        }
        Ok(())
    }
}

#[inline]
fn push_cell(text: &[u8], delimiter: u8, out: &mut Vec<u8>) {
    if !text.iter().fold(false, |any, &byte| any | (byte == delimiter) | matches!(byte, b'"' | b'\n' | b'\r'))
    {
        return out.extend_from_slice(text);
    }
    out.push(b'"');
    for piece in text.split_inclusive(|&byte| byte == b'"') {
        out.extend_from_slice(piece);
        out.extend(piece.ends_with(b"\"").then_some(b'"'));
    }
    out.push(b'"');
}

/// Puts `ending` in the place of the separator after the last cell.
#[inline]
fn end_row(ending: &[u8], out: &mut Vec<u8>) {
    out.pop();
    out.extend_from_slice(ending);
}
