//! Shapefiles, beside their other files or zipped.

use std::fs::File;
use std::io::{BufReader, Cursor, Read};
use std::path::Path;

use geo_types::Geometry;
use shapefile::{Shape, ShapeReader};

use super::{Choice, Edges, Layer, dbf, table_of};
use crate::crs::Crs;
use crate::error::Fault;

/// The format's own limit for each of its files.
const MOST_BYTES: u64 = 4 << 30;

/// Shows its second argument the file that has this extension, if there is one.
type Beside<'a> =
    &'a (dyn Fn(&str, &mut dyn FnMut(&mut dyn Read) -> Result<(), Fault>) -> Result<(), Fault> + Sync);

pub(super) fn read_beside(path: &Path, shapes: Vec<u8>, choice: Choice<'_>) -> Result<Layer, Fault> {
    read(shapes, choice, &|extension, take| {
        let paths =
            [extension.to_owned(), extension.to_uppercase()].map(|extension| path.with_extension(extension));
        paths.into_iter().find(|path| path.exists()).map_or(Ok(()), |path| take(&mut File::open(path)?))
    })
}

pub(super) fn read_zip(path: &Path, choice: Choice<'_>) -> Result<Layer, Fault> {
    let damaged =
        |cause: &dyn std::fmt::Display| format!("the zip archive is cut short or damaged ({cause})");
    let open = || -> Result<_, Fault> {
        Ok(zip::ZipArchive::new(BufReader::new(File::open(path)?)).map_err(|cause| damaged(&cause))?)
    };
    let archive = open()?;
    let names = archive
        .file_names()
        .map(|name| name.map(|name| name.replace('\\', "/")))
        .collect::<Result<Vec<_>, _>>()?;
    // macOS adds a hidden twin of each file.
    let is_shapes = |name: &&String| {
        name.to_lowercase().ends_with(".shp")
            && !name.split('/').any(|part| part.starts_with("._") || part == "__MACOSX")
    };
    let layers: Vec<_> =
        names.iter().filter(is_shapes).map(|name| name[..name.len() - 4].to_owned()).collect();
    if layers.is_empty() {
        return Err(
            "the zip archive holds no .shp file; unzip any other format, and save a workbook as CSV".into()
        );
    }
    let layer =
        Choice { name: choice.name.map(|name| name.trim_end_matches(".shp")), ..choice }.among(&layers)?;
    let member: Beside<'_> = &|extension, take| {
        let name = format!("{layer}.{extension}");
        let Some(position) = names.iter().position(|other| other.eq_ignore_ascii_case(&name)) else {
            return Ok(());
        };
        let mut archive = open()?;
        let file = archive.by_index(position).map_err(|cause| damaged(&cause))?;
        match file.size() {
            MOST_BYTES.. => Err(format!("{name} is over 4 GiB").into()),
            size => take(&mut file.take(size + 1)),
        }
    };
    read(whole(member, "shp")?.unwrap_or_default(), choice, member)
}

fn whole(beside: Beside<'_>, extension: &str) -> Result<Option<Vec<u8>>, Fault> {
    let mut bytes = None;
    beside(extension, &mut |file| {
        let read = file.read_to_end(bytes.insert(Vec::new()));
        Ok(read
            .map(drop)
            .map_err(|cause| format!("its .{extension} file is cut short or damaged ({cause})"))?)
    })?;
    Ok(bytes)
}

fn read(shapes: Vec<u8>, choice: Choice<'_>, beside: Beside<'_>) -> Result<Layer, Fault> {
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).trim().to_owned();
    let (encoding, mut attributes) = (whole(beside, "cpg")?.map(text), None);
    let mut read_attributes = |file: &mut dyn Read| {
        let read = dbf::read(file, encoding.as_deref(), choice.needs);
        attributes = Some(read.map_err(|cause| format!("its .dbf file: {cause}"))?);
        Ok(())
    };
    // The attributes are mostly padding, and take longer to unzip than the shapes do to read.
    let (geometries, outcome) = std::thread::scope(|scope| {
        let thread = scope.spawn(|| beside("dbf", &mut read_attributes));
        (whole(beside, "shx").and_then(|index| geometries(shapes, index)), thread.join())
    });
    let (mut geometries, mut columns) = (geometries?, Vec::new());
    outcome.map_err(|_| "its .dbf file could not be read")??;
    if let Some(attributes) = attributes {
        if attributes.is_deleted.len() != geometries.len() {
            return Err(format!(
                "it has {} shapes, but its .dbf file has {} rows",
                geometries.len(),
                attributes.is_deleted.len()
            )
            .into());
        }
        geometries
            .iter_mut()
            .zip(attributes.is_deleted)
            .filter(|pair| pair.1)
            .for_each(|(geometry, _)| *geometry = None);
        columns = attributes.columns;
    }
    let crs = whole(beside, "prj")?.map(text).filter(|wkt| !wkt.is_empty()).map(|wkt| Crs::new(&wkt));
    Ok(Layer {
        table: table_of(columns, geometries.len()),
        geometries,
        crs,
        edges: Edges::LooseHoles,
        is_geocoded: false,
    })
}

fn geometries(shapes: Vec<u8>, index: Option<Vec<u8>>) -> Result<Vec<Option<Geometry>>, Fault> {
    // An edited file can have gaps between its records, which only the index tells of.
    let reader = match index {
        Some(index) => ShapeReader::with_shx(Cursor::new(shapes), Cursor::new(index)),
        None => ShapeReader::new(Cursor::new(shapes)),
    };
    let mut geometries = Vec::new();
    for shape in
        reader.map_err(|cause| format!("the shapefile is cut short or damaged ({cause})"))?.iter_shapes()
    {
        let fault = |cause: &dyn std::fmt::Display| {
            format!("shape {}: the file is cut short or damaged ({cause})", geometries.len())
        };
        geometries.push(match shape.map_err(|cause| fault(&cause))? {
            Shape::NullShape => None,
            shape => Some(Geometry::try_from(shape).map_err(|cause| fault(&cause))?),
        });
    }
    Ok(geometries)
}
