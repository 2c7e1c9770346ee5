//! Where each row is, in the space of the blocks.

use super::ground::Ground;
use crate::chunk::{Chunk, find_column};
use crate::crs::{Crs, Projection};
use crate::error::Fault;
use crate::input::Input;
use crate::layer::geoparquet::is_geometry;
use crate::location::{Column, TRIED_ROWS, first_place, is_wkt};
use crate::{Error, Location, Options, Wanted};

/// How many units are looked into for the rows that are checked.
const MOST_PEEKS: usize = 8;

pub(crate) struct Locator {
    pub location: Location,
    pub crs: Option<Crs>,
    /// From the points' CRS to lon/lat, and from there to a planar CRS of the blocks.
    way: [Projection; 2],
    is_planar: bool,
    drops_zero: bool,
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
        let is_pairs = |column: &Column| {
            !is_geometry(head.schema.field(column.position).data_type())
                && first_place(&head, column.position).is_some_and(|text| !text.is_empty() && !is_wkt(&text))
        };
        let crs = match (&location, options.points_crs.as_deref(), stated) {
            (_, Some(given), _) => Some(Crs::new(given)),
            (_, _, Some((_, Some(stated)))) => Some(stated.clone()),
            (Location::LonLat(..), ..) => Some(Crs::wgs84()),
            (Location::Single(column), ..) if is_pairs(column) => Some(Crs::wgs84()),
            _ => ground.crs.clone(),
        };
        let way = match (&crs, &ground.crs) {
            (Some(own), None) if own.is_geographic || !options.planar => {
                let reason = format!(
                    "the points in {location} are in {}, but the blocks have no CRS; give it with --blocks-crs",
                    own.name
                );
                return Err(Error::usage(reason).into());
            }
            (Some(own), Some(_)) if !ground.is_planar => {
                [own.projection("--points-crs")?, Projection::default()]
            }
            (Some(own), Some(other)) if !own.is_same(other) => {
                [own.projection("--points-crs")?, other.projection("--blocks-crs")?]
            }
            _ => Default::default(),
        };
        let locator = Self {
            location,
            way,
            is_planar: ground.is_planar,
            drops_zero: crs.is_some() && !options.keep_zero,
            crs,
        };
        if !options.no_checks {
            locator.check(input, head, ground)?;
        }
        Ok(locator)
    }

    fn convert(&self, place: [f64; 2]) -> [f64; 2] {
        let [x, y] = match &self.way {
            [from, to] if to.is_wgs84() => from.to_lon_lat(place),
            [from, to] => to.of_lon_lat(from.to_lon_lat(place)),
        };
        let [most_x, most_y] = if self.is_planar { [1e50; 2] } else { [360.0, 90.0] };
        if x.abs() <= most_x && y.abs() <= most_y { [x, y] } else { [f64::NAN; 2] }
    }

    pub fn places(&self, chunk: &Chunk) -> Result<Places, Fault> {
        let ([mut x, mut y], mut zeros) = (chunk.coordinates(&self.location)?, 0);
        for (x, y) in x.iter_mut().zip(&mut y) {
            let is_zero = self.drops_zero && [*x, *y] == [0.0; 2];
            [*x, *y] = if is_zero { [f64::NAN; 2] } else { self.convert([*x, *y]) };
            zeros += usize::from(is_zero);
        }
        Ok(Places { x, y, zeros })
    }

    /// Refuses points that can only be a mistake, going by the first that are usable.
    fn check(&self, input: &Input, head: Chunk, ground: &Ground) -> Result<(), Fault> {
        let (mut tried, mut chunk) = (Vec::new(), Some(head));
        for nth in 1..=MOST_PEEKS {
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
        let is_astray = share(&|place| fits(self.convert(place))) < 0.1;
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
        let fault = if is_astray && share(&|[x, y]| fits(self.convert([y, x]))) > 0.9 {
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
                "look like lon/lat, which the blocks are not; {}",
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

fn choose(input: &Input, head: &Chunk, ground: &Ground, options: &Options) -> Result<Location, Fault> {
    let named = options.named_location().into_iter().map(|name| find_column(&input.schema, name));
    let mut named = named.collect::<Result<Vec<_>, _>>()?.into_iter();
    Ok(match (named.next(), named.next(), &input.geometry) {
        (Some(lon), Some(lat), _) if options.lon.is_some() => Location::LonLat(lon, lat),
        (Some(x), Some(y), _) => Location::Xy(x, y),
        (Some(only), ..) => Location::Single(only),
        (.., &Some((position, _))) => {
            Location::Single(Column { position, name: input.schema.field(position).name().clone() })
        }
        _ => {
            let wanted = if ground.crs.is_none() || options.points_crs.is_some() {
                Wanted::Xy
            } else {
                Wanted::LonLat
            };
            let holds_places = |column| {
                is_geometry(input.schema.field(column).data_type()) || first_place(head, column).is_some()
            };
            let found = Location::find(&head.names(), wanted, holds_places);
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
