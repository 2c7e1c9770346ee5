//! A shapefile's attributes.
//!
//! The `dbase` crate reads the header. Its records would lose their places where one is deleted, and
//! long ids their last digits, so the cells of fixed width are cut here.

use std::io::{self, BufReader, Cursor, Read};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::types::Date32Type;
use arrow_array::{ArrayRef, BooleanArray, Date32Array, Float64Array, Int32Array, Int64Array, StringArray};
use chrono::NaiveDate;
use dbase::{CodePageMark, FieldType};
use encoding_rs::Encoding;

use crate::error::Fault;

/// Those whose numbers are not in their names.
const CODE_PAGES: [(&str, &str); 5] =
    [("866", "ibm866"), ("936", "gbk"), ("949", "euc-kr"), ("950", "big5"), ("65001", "utf-8")];

const DELETION_MARK: Range<usize> = 0..1;
const BUFFER_BYTES: usize = 256 << 10;

pub(super) struct Attributes {
    pub columns: Vec<(String, ArrayRef)>,
    pub is_deleted: Vec<bool>,
}

/// `code_page` is the text of the .cpg file. Without one, text that is not UTF-8 is in the header's code
/// page, or else Windows-1252.
pub(super) fn read(
    file: impl Read,
    code_page: Option<&str>,
    needs: &dyn Fn(&str) -> bool,
) -> Result<Attributes, Fault> {
    let (mut file, mut head) = (BufReader::with_capacity(BUFFER_BYTES, file), vec![0; 10]);
    read_exact(&mut file, &mut head)?;
    head.resize(usize::from(u16::from_le_bytes([head[8], head[9]])).max(10), 0);
    read_exact(&mut file, &mut head[10..])?;
    let reader = dbase::ReaderBuilder::new().with_encoding(dbase::UnicodeLossy).build(Cursor::new(head))?;
    let (header, mut columns) = (reader.header(), Vec::new());

    // Most of a file is the padding of fields that nobody needs, so only the others are kept.
    let (mut kept, mut end) = (vec![DELETION_MARK], DELETION_MARK.end);
    for field in reader.fields() {
        let span = end..end + usize::from(field.length());
        end = span.end;
        kept.extend(needs(field.name()).then_some(span));
    }
    let (mut record, mut records) = (vec![0; header.size_of_record.max(1).into()], Vec::new());
    if end > record.len() {
        return Err("its fields are wider than its records".into());
    }
    for _ in 0..header.num_records {
        read_exact(&mut file, &mut record)?;
        kept.iter().for_each(|span| records.extend_from_slice(&record[span.clone()]));
    }
    // A zip's checksum is tested at its end.
    io::copy(&mut file, &mut io::sink())?;
    let (width, mut offset) = (kept.iter().map(Range::len).sum(), DELETION_MARK.end);
    let marked = match header.code_page_mark {
        CodePageMark::Undefined | CodePageMark::Invalid => "CP1252".to_owned(),
        mark => format!("{mark:?}"),
    };

    for field in reader.fields() {
        let span = offset..offset + if needs(field.name()) { usize::from(field.length()) } else { 0 };
        offset = span.end;
        let raw = || records.chunks_exact(width).map(|record| &record[span.clone()]);
        let cells = || raw().map(without_padding);
        let texts = || cells().map(|cell| str::from_utf8(cell).unwrap_or_default().trim_start());
        // Stars stand for a number that is missing or did not fit.
        let numbers = || texts().map(|text| Some(text).filter(|text| !text.trim_matches('*').is_empty()));
        let wholes = || {
            numbers().map(|text| text.map(str::parse::<i64>).transpose()).collect::<Result<Int64Array, _>>()
        };
        let fractions = || {
            numbers().map(|text| text.map(str::parse::<f64>).transpose()).collect::<Result<Float64Array, _>>()
        };
        let decoded = || -> Result<ArrayRef, Fault> {
            let page = match code_page.filter(|name| !name.is_empty()) {
                Some(stated) if !cells().all(<[u8]>::is_ascii) => stated,
                _ if cells().all(|cell| str::from_utf8(cell).is_ok()) => "utf-8",
                _ => &marked,
            };
            let encoding = encoding_of(page).ok_or_else(|| {
                format!("its text is in the code page `{page:.20}`, which is not known; save it as UTF-8")
            })?;
            let text =
                |cell| Some(encoding.decode_without_bom_handling(cell).0).filter(|text| !text.is_empty());
            Ok(Arc::new(cells().map(text).collect::<StringArray>()))
        };
        let values: ArrayRef = match field.field_type() {
            _ if !needs(field.name()) => Arc::new(arrow_array::NullArray::new(header.num_records as usize)),
            FieldType::Numeric | FieldType::Float => match wholes() {
                Ok(wholes) => Arc::new(wholes),
                // Ids that are too long for 64 bits.
                Err(_) if numbers().flatten().all(|text| text.bytes().all(|byte| byte.is_ascii_digit())) => {
                    Arc::new(numbers().collect::<StringArray>())
                }
                Err(_) => fractions().map_or_else(|_| decoded(), |fractions| Ok(Arc::new(fractions) as _))?,
            },
            FieldType::Logical => {
                let truth = |text: &str| "TtYyFfNn".find(text.chars().next()?).map(|position| position < 4);
                Arc::new(texts().map(truth).collect::<BooleanArray>())
            }
            FieldType::Date => {
                let day = |text: &str| match text.trim_matches(['0', '*']) {
                    "" => Ok(None),
                    _ => NaiveDate::parse_from_str(text, "%Y%m%d").map(Date32Type::from_naive_date).map(Some),
                };
                let days = texts().map(day).collect::<Result<Date32Array, _>>();
                days.map_or_else(|_| decoded(), |days| Ok(Arc::new(days) as _))?
            }
            FieldType::Integer => Arc::new(
                raw().map(|cell| cell.try_into().ok().map(i32::from_le_bytes)).collect::<Int32Array>(),
            ),
            FieldType::Double => Arc::new(
                raw().map(|cell| cell.try_into().ok().map(f64::from_le_bytes)).collect::<Float64Array>(),
            ),
            FieldType::Character => decoded()?,
            FieldType::Currency | FieldType::DateTime | FieldType::Memo => continue,
        };
        columns.push((field.name().to_owned(), values));
    }
    Ok(Attributes {
        columns,
        is_deleted: records.chunks_exact(width).map(|record| record[0] == b'*').collect(),
    })
}

fn read_exact(file: &mut impl Read, bytes: &mut [u8]) -> Result<(), Fault> {
    Ok(file.read_exact(bytes).map_err(|cause| format!("it is cut short or damaged ({cause})"))?)
}

fn encoding_of(code_page: &str) -> Option<&'static Encoding> {
    let number = code_page.trim_start_matches(|character: char| !character.is_ascii_digit());
    let known = CODE_PAGES.iter().find(|page| page.0 == number).map_or(code_page, |page| page.1);
    let numbered = ["windows-", "iso-", "iso", "ms"].map(|family| format!("{family}{number}"));
    [known.to_owned()].iter().chain(&numbered).find_map(|label| Encoding::for_label(label.as_bytes()))
}

/// Most of a wide text field is padding, so that is passed over a word at a time.
fn without_padding(mut cell: &[u8]) -> &[u8] {
    while let Some(shorter) = cell.strip_suffix(b"        ") {
        cell = shorter;
    }
    &cell[..cell.iter().rposition(|byte| !matches!(byte, b' ' | 0)).map_or(0, |last| last + 1)]
}

#[cfg(test)]
mod tests {
    use arrow_array::cast::AsArray;

    /// Reads a file of one field of this type and one record, with this mark of a code page in its header.
    fn read_text(kind: u8, cell: &[u8], mark: u8, code_page: Option<&str>) -> Result<String, String> {
        let mut file = [0; 65];
        file[..11].copy_from_slice(&[3, 126, 1, 1, 1, 0, 0, 0, 65, 0, cell.len() as u8 + 1]);
        (file[29], file[32], file[43], file[48], file[64]) = (mark, b'N', kind, cell.len() as u8, b'\r');
        let attributes = super::read(&[&file[..], b" ", cell].concat()[..], code_page, &|_| true);
        let columns = attributes.map_err(|cause| cause.to_string())?.columns;
        Ok(columns[0].1.as_string::<i32>().value(0).to_owned())
    }

    #[test]
    fn what_a_type_cannot_hold_stays_text() {
        assert_eq!(read_text(b'N', b" 12345678901234567891", 0, None).unwrap(), "12345678901234567891");
        assert_eq!(read_text(b'D', b"20230230", 0, None).unwrap(), "20230230");
    }

    #[test]
    fn text_is_in_the_stated_code_page() {
        let cases: [(&[u8], _, _); 7] = [
            (b"caf\xe9  ", None, "café"),
            (b"caf\xc3\xa9", None, "café"),
            (b"\xe4\xee\xec", Some("ANSI 1251"), "дом"),
            (b"\xa4\xae\xac", Some("CP866"), "дом"),
            (b"\xb3", Some("88592"), "ł"),
            (b"\xc2\xb7", Some("936"), "路"),
            (b"Oak", Some("OEM"), "Oak"),
        ];
        for (cell, code_page, expected) in cases {
            assert_eq!(read_text(b'C', cell, 0, code_page).as_deref(), Ok(expected));
        }
        assert_eq!(read_text(b'C', b"\xe4\xee\xec", 0xc9, None).unwrap(), "дом");
        assert!(read_text(b'C', b"caf\x82", 0, Some("437")).unwrap_err().contains("code page `437`"));
    }
}
