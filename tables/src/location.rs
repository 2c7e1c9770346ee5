//! Finding a table's location columns, and reading their cells.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use wkt::Wkt;

use crate::error::{Fault, listed};
use crate::numbers::{is_missing, parse_column, parse_number};

const LON_NAMES: [&str; 4] = ["longitude", "lon", "lng", "long"];
const LAT_NAMES: [&str; 2] = ["latitude", "lat"];
const SINGLE_NAMES: [&str; 7] = ["location", "geometry", "geom", "the_geom", "wkt", "point", "coordinates"];
const WKT_WORDS: [&str; 5] = ["POINT", "LINESTRING", "POLYGON", "MULTI", "GEOMETRYCOLLECTION"];

/// The first rows, in which a single column must show a place to be taken for the location.
pub(crate) const TRIED_ROWS: usize = 1_000;

/// The columns that say where each row is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    /// Longitude and latitude on WGS84.
    LonLat(Column, Column),
    /// One column of `(lat, lon)` pairs or WKT.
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
    pub(crate) position: usize,
    pub(crate) name: String,
}

/// Rows whose cells can be read as text.
pub(crate) trait Table {
    fn rows(&self) -> usize;
    fn value(&self, row: usize, column: usize) -> Result<Option<Cow<'_, str>>, Fault>;
    fn has_decimal_commas(&self) -> bool;
    fn fault(&self, row: usize, cause: String) -> Fault;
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

    /// The preferred way, where `holds_places` vouches for a single column.
    pub(crate) fn find(
        header: &[String],
        wanted: Wanted,
        holds_places: impl Fn(usize) -> bool,
    ) -> Result<Self, Fault> {
        let usable = Self::offered_by(header).into_iter().filter(|location| match location {
            Self::Single(column) => holds_places(column.position),
            _ => true,
        });
        let chosen = usable.min_by_key(|location| wanted == Wanted::Xy && !matches!(location, Self::Xy(..)));
        let chosen = chosen.ok_or_else(|| {
            let expected =
                "expected longitude and latitude, a location column of (lat, lon) or WKT, or x and y";
            format!("no location columns: {expected}, but the columns are {}", listed(header))
        })?;
        let is_repeated =
            |name: &&str| header.iter().filter(|other| other.eq_ignore_ascii_case(name)).count() > 1;
        match chosen.names().into_iter().find(is_repeated) {
            Some(name) => Err(format!("several columns are called `{name}`").into()),
            None => Ok(chosen),
        }
    }

    /// The names of its columns.
    pub fn names(&self) -> Vec<&str> {
        self.columns().into_iter().map(|column| &column.name[..]).collect()
    }

    pub(crate) fn columns(&self) -> Vec<&Column> {
        match self {
            Self::LonLat(x, y) | Self::Xy(x, y) => vec![x, y],
            Self::Single(column) => vec![column],
        }
    }

    /// Each row's x or longitude, and its y or latitude; NaN where a cell is blank.
    pub(crate) fn read(&self, table: &impl Table) -> Result<[Vec<f64>; 2], Fault> {
        match self {
            Self::LonLat(x, y) | Self::Xy(x, y) => {
                // Degrees have no thousands.
                let allows_comma = table.has_decimal_commas() || matches!(self, Self::LonLat(..));
                let parse = |text: &str| parse_number(text, allows_comma);
                Ok([parse_column(table, x, parse)?, parse_column(table, y, parse)?])
            }
            Self::Single(column) => {
                let place = |row| {
                    let text = table.value(row, column.position)?.unwrap_or_default();
                    let cause = || {
                        format!(
                            "`{text:.60}` in column `{}` is neither (lat, lon) nor a WKT point",
                            column.name
                        )
                    };
                    parse_place(&text).map(<(f64, f64)>::from).ok_or_else(|| table.fault(row, cause()))
                };
                (0..table.rows()).map(place).collect::<Result<(Vec<_>, Vec<_>), _>>().map(Into::into)
            }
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

/// The first of a column's first rows that is a place, or blank if the table has no other rows.
pub(crate) fn first_place(table: &impl Table, column: usize) -> Option<Cow<'_, str>> {
    let mut values = (0..table.rows().min(TRIED_ROWS)).filter_map(|row| table.value(row, column).ok()?);
    values.find(|value| is_place(value)).or_else(|| (table.rows() == 0).then(Cow::default))
}

pub(crate) fn is_wkt(text: &str) -> bool {
    WKT_WORDS
        .iter()
        .any(|word| text.trim_start().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word)))
        && (text.contains('(') || text.to_ascii_uppercase().ends_with("EMPTY"))
        && parse_pair(text).is_none()
}

pub(crate) fn is_place(text: &str) -> bool {
    is_wkt(text) || parse_pair(text).is_some()
}

pub(crate) fn parse_place(text: &str) -> Option<[f64; 2]> {
    parse_pair(text).or_else(|| match Wkt::<f64>::from_str(text.get(..text.len().min(200))?) {
        Ok(Wkt::Point(point)) => Some(point.coord().map_or([f64::NAN; 2], |coord| [coord.x, coord.y])),
        _ => is_missing(text).then_some([f64::NAN; 2]),
    })
}

/// Open-data portals put an address before the pair. Square brackets are not taken, since their order is the other way.
#[inline]
fn parse_pair(text: &str) -> Option<[f64; 2]> {
    // `str`'s own searches take longer to start than so short a text does to read.
    let opening = text.strip_suffix(')').and_then(|text| memchr::memrchr(b'(', text.as_bytes()));
    let pair = opening.map_or(text, |opening| &text[opening + 1..text.len() - 1]);
    let comma = memchr::memchr(b',', pair.as_bytes())?;
    let (lat, lon) = (&pair[..comma], &pair[comma + 1..]);
    Some([parse_number(lon.trim_ascii(), false)?, parse_number(lat.trim_ascii(), false)?])
}
