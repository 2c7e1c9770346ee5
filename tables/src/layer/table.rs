//! Blocks from a table that has no geometry of its own.

use geo_types::Point;

use super::{Edges, Layer};
use crate::chunk::{Chunk, find_column};
use crate::crs::Crs;
use crate::error::Fault;
use crate::location::{TRIED_ROWS, Table, first_place, is_geometry_text, parse_place};
use crate::numbers::is_missing;
use crate::well_known::from_text;
use crate::{Column, Location, Options, Wanted};

/// How a table's location columns are found.
#[derive(Clone, Copy, Default)]
pub(crate) struct Locating<'a> {
    pub named: &'a [String],
    /// Whether the blocks are said not to be in degrees.
    is_projected: bool,
}

impl<'a> Locating<'a> {
    pub fn of_blocks(options: &'a Options) -> Self {
        let is_projected =
            options.blocks_crs.as_deref().map_or(options.planar, |crs| !Crs::new(crs).is_geographic);
        Self { named: &options.blocks_location, is_projected }
    }

    /// By the rule that locates points, except that lines or polygons come first. Coordinates beside
    /// those are only a label's.
    fn choose(self, table: &Chunk) -> Result<Location, Fault> {
        let (names, wanted) = (table.names(), if self.is_projected { Wanted::Xy } else { Wanted::LonLat });
        let named = self.named.iter().map(|name| find_column(&table.schema, name.trim()));
        let mut named = named.collect::<Result<Vec<_>, _>>()?;
        let says = |column: &Column, word: &str| column.name.to_lowercase().contains(word);
        let says_lon = |column: &Column| says(column, "lon") || says(column, "lng");
        if matches!(&named[..], [lat, lon] if says(lat, "lat") && !says_lon(lat) && says_lon(lon)) {
            named.reverse();
        }
        let is_lon_lat = matches!(&named[..], [lon, lat] if says_lon(lon) && says(lat, "lat"));
        let holds_shapes = |location: &Location| {
            let Location::Single(column) = location else { return false };
            let mut texts =
                (0..table.rows().min(TRIED_ROWS)).filter_map(|row| table.value(row, column.position).ok()?);
            texts.any(|text| is_geometry_text(&text) && parse_place(&text).is_none())
        };
        let found = || {
            Location::find(&names, wanted, |column| first_place(table, column).is_some()).map_err(|cause| {
                format!("{cause}. Rename them, or give the command --blocks-location").into()
            })
        };
        Location::of_columns(named, if is_lon_lat { wanted } else { Wanted::Xy })
            .or_else(|| Location::offered_by(&names).into_iter().find(holds_shapes))
            .map_or_else(found, Ok)
    }
}

impl Layer {
    pub(super) fn from_table(table: Chunk, locating: Locating<'_>) -> Result<Self, Fault> {
        let location = locating.choose(&table)?;
        if let Location::Single(column) = &location
            && first_place(&table, column.position).is_some_and(|text| is_geometry_text(&text))
        {
            let parse = |row| {
                let Some(text) = table.value(row, column.position)?.filter(|text| !is_missing(text)) else {
                    return Ok(None);
                };
                from_text(&text)
                    .map_err(|cause| table.fault(row, format!("`{text:.60}` is not WKT or WKB: {cause}")))
            };
            let geometries = (0..table.rows()).map(parse).collect::<Result<_, _>>()?;
            let crs = table.srid(column.position, None)?.map(Crs::of_srid);
            return Ok(Self { geometries, crs, edges: Edges::Straight, is_geocoded: false, table });
        }
        let [x, y] = table.coordinates(&location)?;
        let geometries = x.into_iter().zip(y).map(|place| Some(Point::from(place).into())).collect();
        let crs = (!matches!(location, Location::Xy(..))).then(Crs::wgs84);
        Ok(Self { geometries, crs, edges: Edges::Straight, is_geocoded: true, table })
    }
}
