//! A shapefile's attributes.
//!
//! The `dbase` crate reads the header. Its records would lose their places where one is deleted, and
//! long ids their last digits, so the cells of fixed width are cut here.

use std::io::Cursor;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Date32Array, Float64Array, Int32Array, Int64Array, StringArray};
use chrono::NaiveDate;
use dbase::FieldType;
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

use crate::error::Fault;

/// Those whose numbers are not in their names.
const CODE_PAGES: [(&str, &str); 5] =
    [("866", "ibm866"), ("936", "gbk"), ("949", "euc-kr"), ("950", "big5"), ("65001", "utf-8")];

pub(super) struct Attributes {
    pub columns: Vec<(String, ArrayRef)>,
    pub is_deleted: Vec<bool>,
}

/// `code_page` is the text of the .cpg file. Without one, text that is not UTF-8 is Windows-1252.
pub(super) fn read(
    bytes: &[u8],
    code_page: Option<&str>,
    needs: &dyn Fn(&str) -> bool,
) -> Result<Attributes, Fault> {
    let reader = dbase::ReaderBuilder::new().with_encoding(dbase::UnicodeLossy).build(Cursor::new(bytes))?;
    let (header, mut offset, mut columns) = (reader.header(), 1, Vec::new());
    let (start, width) =
        (usize::from(header.offset_to_first_record), usize::from(header.size_of_record).max(1));
    let records = bytes.get(start..start + width * header.num_records as usize).ok_or("it is cut short")?;
    let stated = code_page.and_then(|name| {
        let number = name.trim_start_matches(|character: char| !character.is_ascii_digit());
        let known = CODE_PAGES.iter().find(|page| page.0 == number).map_or(name, |page| page.1);
        let labels = [
            known.to_owned(),
            format!("windows-{number}"),
            format!("iso-{number}"),
            format!("iso{number}"),
            format!("ms{number}"),
        ];
        labels.iter().find_map(|label| Encoding::for_label(label.as_bytes()))
    });

    for field in reader.fields() {
        let span = offset..offset + usize::from(field.length());
        offset = Some(span.end).filter(|&end| end <= width).ok_or("its fields are wider than its records")?;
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
        let decoded = || -> ArrayRef {
            let encoding = stated.unwrap_or_else(|| {
                if cells().all(|cell| str::from_utf8(cell).is_ok()) { UTF_8 } else { WINDOWS_1252 }
            });
            Arc::new(
                cells()
                    .map(|cell| (!cell.is_empty()).then(|| encoding.decode_without_bom_handling(cell).0))
                    .collect::<StringArray>(),
            )
        };
        let unknown_page = code_page.filter(|name| stated.is_none() && !name.is_empty());
        let values: ArrayRef = match field.field_type() {
            _ if !needs(field.name()) => Arc::new(arrow_array::NullArray::new(header.num_records as usize)),
            FieldType::Character
                if let Some(page) = unknown_page.filter(|_| !raw().all(<[u8]>::is_ascii)) =>
            {
                return Err(format!(
                    "its text is in the code page `{page:.20}`, which is not known; save it as UTF-8"
                )
                .into());
            }
            FieldType::Numeric | FieldType::Float => match wholes() {
                Ok(wholes) => Arc::new(wholes),
                Err(_) => fractions().map_or_else(|_| decoded(), |fractions| Arc::new(fractions)),
            },
            FieldType::Logical => {
                let truth = |text: &str| "TtYyFfNn".find(text.chars().next()?).map(|position| position < 4);
                Arc::new(texts().map(truth).collect::<BooleanArray>())
            }
            FieldType::Date => {
                let day = |text| {
                    NaiveDate::parse_from_str(text, "%Y%m%d")
                        .ok()
                        .map(arrow_array::types::Date32Type::from_naive_date)
                };
                Arc::new(texts().map(day).collect::<Date32Array>())
            }
            FieldType::Integer => Arc::new(
                raw().map(|cell| cell.try_into().ok().map(i32::from_le_bytes)).collect::<Int32Array>(),
            ),
            FieldType::Double => Arc::new(
                raw().map(|cell| cell.try_into().ok().map(f64::from_le_bytes)).collect::<Float64Array>(),
            ),
            FieldType::Character => decoded(),
            FieldType::Currency | FieldType::DateTime | FieldType::Memo => continue,
        };
        columns.push((field.name().to_owned(), values));
    }
    Ok(Attributes {
        columns,
        is_deleted: records.chunks_exact(width).map(|record| record[0] == b'*').collect(),
    })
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

    /// Reads a file of one text field and one record.
    fn read_text(cell: &[u8], code_page: Option<&str>) -> Result<String, String> {
        let mut file = [0; 65];
        file[..11].copy_from_slice(&[3, 126, 1, 1, 1, 0, 0, 0, 65, 0, cell.len() as u8 + 1]);
        (file[32], file[43], file[48], file[64]) = (b'N', b'C', cell.len() as u8, b'\r');
        let attributes = super::read(&[&file[..], b" ", cell].concat(), code_page, &|_| true);
        let columns = attributes.map_err(|cause| cause.to_string())?.columns;
        Ok(columns[0].1.as_string::<i32>().value(0).to_owned())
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
            assert_eq!(read_text(cell, code_page).as_deref(), Ok(expected));
        }
        assert!(read_text(b"caf\x82", Some("437")).unwrap_err().contains("code page `437`"));
    }
}
