//! Finding a table's location columns, and reading their cells.

use std::fmt;
use std::str::FromStr;

use wkt::Wkt;

const LON_NAMES: [&str; 4] = ["longitude", "lon", "lng", "long"];
const LAT_NAMES: [&str; 2] = ["latitude", "lat"];
const SINGLE_NAMES: [&str; 7] = ["location", "geometry", "geom", "the_geom", "wkt", "point", "coordinates"];
const MISSING_WORDS: [&str; 7] = ["", "na", "n/a", "#n/a", "null", "none", "\\n"];

/// The columns that say where each row is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    /// Longitude and latitude on WGS84.
    LonLat(Column, Column),
    /// One column of `(lat, lon)` pairs or WKT points.
    Single(Column),
    /// x and y in the blocks' coordinates.
    Xy(Column, Column),
}

/// Which columns to take where a table has both kinds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// A longitude and latitude pair, then one column of `(lat, lon)` or WKT, then x and y.
    LonLat,
    /// x and y before the others.
    Xy,
}

/// A column's position and name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    position: usize,
    name: String,
}

impl Location {
    /// Every way to locate rows that a header offers, the preferred first.
    pub(crate) fn offered_by(header: &[String]) -> Vec<Self> {
        let named = |names: &[&str]| -> Vec<Column> {
            let matching = |name| header.iter().position(|cell| cell.eq_ignore_ascii_case(name));
            let positions = names.iter().copied().filter_map(matching);
            positions.map(|position| Column { position, name: header[position].clone() }).collect()
        };
        let pair = |x, y| named(x).into_iter().zip(named(y)).take(1);
        (pair(&LON_NAMES, &LAT_NAMES).map(|(lon, lat)| Self::LonLat(lon, lat)))
            .chain(named(&SINGLE_NAMES).into_iter().map(Self::Single))
            .chain(pair(&["x"], &["y"]).map(|(x, y)| Self::Xy(x, y)))
            .collect()
    }

    /// A row's x or longitude and its y or latitude; NaN where a cell is blank.
    pub(crate) fn read(&self, row: &[String], delimiter: u8) -> Result<[f64; 2], String> {
        let cell = |column: &Column| row.get(column.position).map_or("", String::as_str);
        // Where commas part the cells, a comma in a large number may as well part its thousands.
        let allows_comma = delimiter != b',' || matches!(self, Self::LonLat(..));
        let number = |column: &Column| {
            let text = cell(column);
            parse_number(text, allows_comma)
                .ok_or_else(|| format!("`{text}` in column `{}` is not a number", column.name))
        };
        match self {
            Self::LonLat(x, y) | Self::Xy(x, y) => Ok([number(x)?, number(y)?]),
            Self::Single(column) => parse_place(cell(column)).ok_or_else(|| {
                format!(
                    "`{}` in column `{}` is neither (lat, lon) nor a WKT point",
                    cell(column),
                    column.name
                )
            }),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LonLat(x, y) | Self::Xy(x, y) => write!(f, "columns `{}` and `{}`", x.name, y.name),
            Self::Single(column) => write!(f, "column `{}`", column.name),
        }
    }
}

fn is_missing(text: &str) -> bool {
    MISSING_WORDS.iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn parse_number(text: &str, allows_comma: bool) -> Option<f64> {
    if is_missing(text) {
        return Some(f64::NAN);
    }
    let text = text.replace('\u{2212}', "-");
    if allows_comma { text.replacen(',', ".", 1) } else { text }.parse().ok()
}

fn parse_place(text: &str) -> Option<[f64; 2]> {
    if is_missing(text) {
        return Some([f64::NAN; 2]);
    }
    // Open-data portals put an address before the pair.
    let pair = text.strip_suffix(')').and_then(|text| text.rsplit_once('(')).map_or(text, |(_, pair)| pair);
    if let Ok(Wkt::<f64>::Point(point)) = Wkt::from_str(text) {
        return Some(point.coord().map_or([f64::NAN; 2], |coord| [coord.x, coord.y]));
    }
    let (lat, lon) = pair.split_once(',')?;
    Some([parse_number(lon.trim(), false)?, parse_number(lat.trim(), false)?])
}
