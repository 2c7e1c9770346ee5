//! Where each row is, in the space of the blocks.

use super::ground::Ground;
use super::way::Way;
use crate::chunk::{Chunk, find_column, is_numeric};
use crate::crs::Crs;
use crate::error::Fault;
use crate::input::Input;
use crate::layer::geoparquet::is_geometry;
use crate::location::{Column, TRIED_ROWS, Table, first_place, is_geometry_text, is_pair};
use crate::{Location, Options, Wanted};

pub(crate) struct Locator {
    pub location: Location,
    pub crs: Option<Crs>,
    way: Way,
    drops_zero: bool,
    /// Where its cells are free to state their CRS: the code of the first rows, or 0 if they have none.
    srid: Option<u32>,
}

/// A chunk's places, with NaN where one is not usable.
pub(crate) struct Places {
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    /// Of those, the rows at exactly 0,0.
    pub zeros: usize,
}

impl Locator {
    pub fn new(input: &Input, ground: &Ground, options: &Options) -> Result<Self, Fault> {
        let head = input.peek(0)?.unwrap_or_else(|| input.empty());
        let location = choose(input, &head, ground, options)?;
        let stated =
            input.geometry.as_ref().filter(|(position, _)| location.columns()[0].position == *position);
        let mut srid = None;
        let crs = match (&location, options.points_crs.as_deref(), stated) {
            (_, Some(given), _) => Some(Crs::new(given)),
            (_, _, Some((_, Some(stated)))) => Some(stated.clone()),
            (Location::LonLat(..), ..) => Some(Crs::wgs84()),
            (Location::Single(column), ..) => {
                srid = first_srid(input, column)?;
                let stated = |srid| if srid == 0 { ground.crs.clone() } else { Some(Crs::of_srid(srid)) };
                srid.map_or_else(|| Some(Crs::wgs84()), stated)
            }
            _ => ground.crs.clone(),
        };
        let way = Way::new(crs.as_ref(), ground, &location)?;
        let locator = Self { location, way, drops_zero: crs.is_some() && !options.keep_zero, crs, srid };
        if !options.no_checks {
            locator.check(input, head, ground, options)?;
        }
        Ok(locator)
    }

    pub fn places(&self, chunk: &Chunk) -> Result<Places, Fault> {
        let ([mut x, mut y], mut zeros) = (chunk.coordinates(&self.location)?, 0);
        if self.srid.is_some() {
            chunk.srid(self.location.columns()[0].position, self.srid)?;
        }
        for (x, y) in x.iter_mut().zip(&mut y) {
            let is_zero = self.drops_zero && [*x, *y] == [0.0; 2];
            [*x, *y] = if is_zero { [f64::NAN; 2] } else { self.way.follow([*x, *y]) };
            zeros += usize::from(is_zero);
        }
        Ok(Places { x, y, zeros })
    }

    /// Refuses points that can only be a mistake, going by the first that are usable.
    fn check(&self, input: &Input, head: Chunk, ground: &Ground, options: &Options) -> Result<(), Fault> {
        let (mut tried, mut chunk) = (Vec::new(), Some(head));
        for nth in 1..=input.peekable() {
            let Some([x, y]) = chunk.map(|chunk| chunk.coordinates(&self.location)).transpose()? else {
                break;
            };
            let is_usable = |place: &[f64; 2]| {
                place.iter().all(|value| value.is_finite()) && !(self.drops_zero && *place == [0.0; 2])
            };
            tried.extend(
                x.into_iter().zip(y).map(<[f64; 2]>::from).filter(is_usable).take(TRIED_ROWS - tried.len()),
            );
            chunk = if tried.len() < TRIED_ROWS { input.peek(nth)? } else { None };
        }
        let share = |test: &dyn Fn([f64; 2]) -> bool| {
            tried.iter().filter(|&&place| test(place)).count() as f64 / tried.len() as f64
        };
        let [low, high] = ground.corners;
        let pad =
            (0.5 * (high[0] - low[0]).max(high[1] - low[1])).max(if ground.is_planar { 0.0 } else { 0.01 });
        let fits = |[x, y]: [f64; 2]| {
            let turns: &[f64] = if ground.is_planar { &[0.0] } else { &[0.0, -360.0, 360.0] };
            turns.iter().any(|turn| (low[0] - pad..=high[0] + pad).contains(&(x + turn)))
                && (low[1] - pad..=high[1] + pad).contains(&y)
        };
        let is_astray = share(&|place| fits(self.way.follow(place))) < 0.1;
        let is_geographic = self.crs.as_ref().is_some_and(|crs| crs.is_geographic);
        let from_lon_lat = ground
            .crs
            .as_ref()
            .filter(|_| ground.is_planar)
            .and_then(|crs| crs.projection("").ok())
            .unwrap_or_default();
        let fits_as_lon_lat = |order: [usize; 2]| {
            is_astray
                && ground.crs.is_some()
                && share(&|place| fits(from_lon_lat.of_lon_lat(order.map(|axis| place[axis])))) > 0.9
        };
        let advice = |[first, second]: [&str; 2], order: [usize; 2], otherwise: &str| match &self
            .location
            .columns()[..]
        {
            [only] => format!("{otherwise} `{}`", only.name),
            pair => format!(
                "say {first} {} {second} {}",
                quoted(&pair[order[0]].name),
                quoted(&pair[order[1]].name)
            ),
        };
        let own_options =
            if matches!(self.location, Location::LonLat(..)) { ["--lon", "--lat"] } else { ["--x", "--y"] };
        let fault = if is_astray && share(&|[x, y]| fits(self.way.follow([y, x]))) > 0.9 {
            format!(
                "look swapped; {}",
                advice(
                    own_options,
                    [1, 0],
                    "name other columns with --lon and --lat, or exchange the numbers in"
                )
            )
        } else if let Some(order) =
            [[0, 1], [1, 0]].into_iter().find(|&order| !is_geographic && fits_as_lon_lat(order))
        {
            format!(
                "look like lon/lat, but were taken to be in {}; {}{}",
                self.crs.as_ref().map_or("the blocks' coordinates", |crs| &crs.name),
                if options.points_crs.is_some() { "in the place of that CRS, " } else { "" },
                advice(["--lon", "--lat"], order, "say --points-crs EPSG:4326 for")
            )
        } else if is_geographic && share(&|[x, y]| x.abs() <= 360.0 && y.abs() <= 90.0) < 0.5 {
            format!(
                "are not degrees; {} and give their CRS with --points-crs",
                advice(["--x", "--y"], [0, 1], "check")
            )
        } else {
            return Ok(());
        };
        Err(format!(
            "the points in {} {fault}. If they are right as they are, say --no-checks",
            self.location
        )
        .into())
    }
}

/// Going by a column's first place: the SRID of WKT or WKB, 0 if it states none, or `None` for `(lat, lon)`.
fn first_srid(input: &Input, column: &Column) -> Result<Option<u32>, Fault> {
    let is_text = !is_geometry(input.schema.field(column.position).data_type());
    for nth in 0..input.peekable() {
        let Some(chunk) = input.peek(nth)? else { break };
        let is_given = match is_text {
            true => {
                let mut texts = (0..chunk.rows()).filter_map(|row| chunk.value(row, column.position).ok()?);
                match texts.find(|text| is_pair(text) || is_geometry_text(text)) {
                    Some(text) if is_pair(&text) => return Ok(None),
                    place => place.is_some(),
                }
            }
            false => chunk.array(column.position)?.null_count() < chunk.rows(),
        };
        if is_given {
            return chunk.srid(column.position, None).map(|srid| srid.or(Some(0)));
        }
    }
    Ok(Some(0))
}

/// Which columns are taken where a table has several kinds.
pub(crate) fn wanted(ground: &Ground, options: &Options) -> Wanted {
    let is_projected = |crs: &str| !Crs::new(crs).is_geographic;
    if ground.crs.is_none() || options.points_crs.as_deref().is_some_and(is_projected) {
        Wanted::Xy
    } else {
        Wanted::LonLat
    }
}

fn choose(input: &Input, head: &Chunk, ground: &Ground, options: &Options) -> Result<Location, Fault> {
    let named = options.named_location().into_iter().map(|name| find_column(&input.schema, name));
    let named = named.collect::<Result<_, _>>()?;
    let named = Location::of_columns(named, if options.lon.is_some() { Wanted::LonLat } else { Wanted::Xy });
    Ok(match (named, &input.geometry) {
        (Some(named), _) => named,
        (.., &Some((position, _))) => {
            Location::Single(Column { position, name: input.schema.field(position).name().clone() })
        }
        _ => {
            let holds_places = |column| {
                let data_type = input.schema.field(column).data_type();
                is_geometry(data_type) || (!is_numeric(data_type) && first_place(head, column).is_some())
            };
            let found = Location::find(&head.names(), wanted(ground, options), holds_places);
            found.map_err(|cause| {
                format!("{cause}. Name them with --lon and --lat, --x and --y, or --location")
            })?
        }
    })
}

/// As one word of a shell's command.
fn quoted(name: &str) -> String {
    match name.chars().all(|character| character.is_alphanumeric() || character == '_') {
        true => name.to_owned(),
        false => format!("'{}'", name.replace('\'', "'\\''")),
    }
}
