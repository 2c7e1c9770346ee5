//! Blocks from a table that has no geometry of its own.

use geo_types::Point;

use super::{Edges, Layer};
use crate::chunk::{Chunk, find_column};
use crate::crs::Crs;
use crate::error::Fault;
use crate::location::{Table, first_place, is_geometry_text, parse_place, stated_srid};
use crate::numbers::is_missing;
use crate::well_known::from_text;
use crate::{Location, Options, Wanted};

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
        let holds_shapes = |location: &Location| {
            let Location::Single(column) = location else { return false };
            first_place(table, column.position).is_some_and(|text| parse_place(&text).is_none())
        };
        let found = || {
            Location::find(&names, wanted, |column| first_place(table, column).is_some())
                .map_err(|cause| format!("{cause}. The command takes others with --blocks-location").into())
        };
        Location::of_columns(named.collect::<Result<_, _>>()?, wanted)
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
            let crs = stated_srid(&table, column.position, None)?.map(Crs::of_srid);
            return Ok(Self { geometries, crs, edges: Edges::Straight, is_geocoded: false, table });
        }
        let [x, y] = table.coordinates(&location)?;
        let geometries = x.into_iter().zip(y).map(|place| Some(Point::from(place).into())).collect();
        let crs = (!matches!(location, Location::Xy(..))).then(Crs::wgs84);
        Ok(Self { geometries, crs, edges: Edges::Straight, is_geocoded: true, table })
    }
}
