//! Points from delimited text.

use std::io::Read;
use std::path::Path;

use crate::source::open_text;
use crate::{Error, Location, Wanted};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// How much of a file is searched for its header, which may follow a title.
const HEAD_BYTES: u64 = 256 * 1024;
const HEAD_ROWS: usize = 50;

/// Where the rows of a table are, in file order.
#[derive(Debug, Clone, PartialEq)]
pub struct PointTable {
    /// x or longitude, then y or latitude; NaN where a row has no location.
    pub points: Vec<[f64; 2]>,
    /// The columns that were read.
    pub location: Location,
}

struct Layout {
    delimiter: u8,
    header_row: usize,
    columns: usize,
    location: Location,
}

/// Reads the locations in a CSV or TSV file, gzipped or not.
///
/// Columns are found by whole name in any letter case.
pub fn read_points(path: &Path, wanted: Wanted) -> Result<PointTable, Error> {
    read(path, wanted).map_err(|cause| Error::new(path, cause))
}

fn read(path: &Path, wanted: Wanted) -> Result<PointTable, Box<dyn std::error::Error>> {
    let mut text = open_text(path)?;
    let mut head = Vec::new();
    text.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    let Layout { delimiter, header_row, columns, location } = find_layout(&head, wanted)?;

    let mut points = Vec::new();
    for row in rows(head.chain(text), delimiter).skip(header_row + 1) {
        let (line, cells) = row?;
        if cells.iter().skip(columns).any(|cell| !cell.is_empty()) {
            return Err(format!("line {line} has {} cells, but the header has {columns}", cells.len()).into());
        }
        points.push(location.read(&cells, delimiter).map_err(|cause| format!("line {line}: {cause}"))?);
    }
    Ok(PointTable { points, location })
}

/// The line number and trimmed cells of each row that is not blank.
fn rows(text: impl Read, delimiter: u8) -> impl Iterator<Item = csv::Result<(u64, Vec<String>)>> {
    let reader =
        csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text);
    reader.into_byte_records().filter_map(|record| {
        let row = record.map(|record| {
            let cells = record.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_owned());
            (record.position().map_or(0, csv::Position::line), cells.collect::<Vec<_>>())
        });
        (!matches!(&row, Ok((_, cells)) if cells.iter().all(String::is_empty))).then_some(row)
    })
}

/// The header is the first row that names a location under one of the delimiters.
fn find_layout(head: &[u8], wanted: Wanted) -> Result<Layout, String> {
    let readings = DELIMITERS.map(|delimiter| {
        let cells = rows(head, delimiter).map_while(Result::ok).map(|(_, cells)| cells);
        (delimiter, cells.take(HEAD_ROWS).collect::<Vec<_>>())
    });
    let mut layouts = Vec::new();
    for (delimiter, rows) in &readings {
        for (header_row, header) in rows.iter().enumerate() {
            for location in Location::offered_by(header) {
                // A column called "location" often holds addresses or the names of places.
                let holds_places =
                    |row: &Vec<String>| location.read(row, *delimiter).is_ok_and(|[x, _]| !x.is_nan());
                if !matches!(location, Location::Single(_)) || rows[header_row + 1..].iter().any(holds_places)
                {
                    layouts.push(Layout {
                        delimiter: *delimiter,
                        header_row,
                        columns: header.len(),
                        location,
                    });
                }
            }
        }
    }
    let is_second_best =
        |layout: &Layout| wanted == Wanted::Xy && !matches!(layout.location, Location::Xy(..));
    layouts.into_iter().min_by_key(|layout| (layout.header_row, usize::MAX - layout.columns, is_second_best(layout))).ok_or_else(|| {
        let first_rows = readings.iter().filter_map(|(_, rows)| rows.first());
        match first_rows.max_by_key(|cells| cells.len()) {
            None => "the file is empty".to_owned(),
            Some(cells) => format!(
                "no location columns: expected longitude and latitude, a location column of (lat, lon) or WKT, \
                 or x and y, but the columns are {:.300}",
                cells.join(", ").escape_debug().to_string()
            ),
        }
    })
}
