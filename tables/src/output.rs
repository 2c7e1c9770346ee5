//! Writing rows: the input's own cells, and then the added columns.

mod file;
mod parquet;
mod text;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use arrow_array::{ArrayRef, UInt32Array};
use arrow_schema::{Fields, Schema, SchemaRef};

use crate::Error;
use crate::cells::Syntax;
use crate::chunk::Chunk;
use crate::error::{Fault, InFile};
use crate::input::{Input, Kind};
use file::Destination;
pub(crate) use parquet::Splice;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Text(Syntax),
    GeoJson,
    Parquet,
}

/// Where and how rows are to be written.
pub(crate) struct Target {
    /// `None` for standard output.
    path: Option<PathBuf>,
    /// `None` where it follows the input.
    pub format: Option<Format>,
    is_gzipped: bool,
}

/// Rows to write: which of a chunk's, and what is added to each.
pub(crate) struct Rows<'a> {
    pub chunk: &'a Chunk,
    pub sources: &'a UInt32Array,
    pub added: &'a [ArrayRef],
}

pub(crate) struct Output {
    name: PathBuf,
    writer: Writer,
}

enum Writer {
    Text(text::Layout, Mutex<Destination>),
    Parquet(Box<parquet::Writer>),
}

/// Encoded rows that wait for their turn.
pub(crate) enum Part {
    Text(Vec<u8>),
    Parquet(parquet::Group),
}

impl Target {
    /// Fails for a name that tells no format, and for one of the `inputs`.
    pub fn new(path: Option<&Path>, inputs: [&Path; 2]) -> Result<Self, Error> {
        let path = path.filter(|path| *path != Path::new("-"));
        file::refuse_inputs(path, inputs)?;
        let name = path.and_then(Path::file_name).unwrap_or_default().to_string_lossy().to_lowercase();
        let (stem, is_gzipped) = name.strip_suffix(".gz").map_or((&name[..], false), |stem| (stem, true));
        let format = match (stem.rsplit_once('.').map_or("", |(_, extension)| extension), is_gzipped) {
            ("csv" | "txt", _) => Some(Format::Text(Syntax::Delimited(b','))),
            ("tsv" | "tab", _) => Some(Format::Text(Syntax::Delimited(b'\t'))),
            ("jsonl" | "ndjson", _) => Some(Format::Text(Syntax::Json)),
            ("geojson", _) => Some(Format::GeoJson),
            ("parquet" | "geoparquet" | "pq", false) => Some(Format::Parquet),
            _ if path.is_none_or(file::is_stream) => None,
            _ => {
                return Err(Error::usage(format!(
                    "`{name}` names no format; end it in .csv, .tsv or .jsonl, perhaps with .gz, or in .parquet"
                )));
            }
        };
        Ok(Self { path: path.map(Path::to_owned), format, is_gzipped })
    }

    /// Standard output is CSV, or the input's own TSV or JSON Lines.
    pub fn format_for(&self, input: Option<Syntax>) -> Format {
        let kept = input.filter(|syntax| matches!(syntax, Syntax::Json | Syntax::Delimited(b'\t')));
        self.format.unwrap_or(Format::Text(kept.unwrap_or(Syntax::Delimited(b','))))
    }

    /// Starts a table with the columns of `schema` and then `added`. With a `splice`, the first
    /// are copied from that Parquet file as they are encoded there.
    pub fn create(
        &self,
        format: Format,
        schema: &SchemaRef,
        added: &Fields,
        splice: Option<Splice>,
    ) -> Result<Output, Error> {
        let name = self.path.clone().unwrap_or_else(|| "standard output".into());
        let create = || -> Result<Writer, Fault> {
            let mut destination = Destination::create(self.path.as_deref())?;
            let is_keyed = !matches!(format, Format::Text(Syntax::Delimited(_)));
            let schema = &if is_keyed { with_distinct_names(schema, added) } else { schema.clone() };
            if format == Format::Parquet {
                return Ok(Writer::Parquet(parquet::Writer::new(destination, schema, added, splice)?.into()));
            }
            let layout = text::Layout::new(format, schema, added, self.is_gzipped);
            layout.start(&mut destination)?;
            Ok(Writer::Text(layout, destination.into()))
        };
        Ok(Output { writer: create().in_file(&name)?, name })
    }
}

/// A name that an earlier column has gets a number, from `_2` on.
fn with_distinct_names(schema: &Schema, added: &Fields) -> SchemaRef {
    let mut taken: HashSet<_> =
        schema.fields().iter().chain(added).map(|field| field.name().clone()).collect();
    let mut repeats = HashMap::new();
    let renamed = schema.fields().iter().map(|field| {
        let Some(number) = repeats.get_mut(field.name()) else {
            repeats.insert(field.name(), 1);
            return field.clone();
        };
        loop {
            *number += 1;
            let name = format!("{}_{number}", field.name());
            if taken.insert(name.clone()) {
                return field.as_ref().clone().with_name(name).into();
            }
        }
    });
    Schema::new_with_metadata(renamed.collect::<Fields>(), schema.metadata().clone()).into()
}

impl Splice {
    pub fn of(input: &Input) -> Option<Self> {
        let Kind::Parquet(file, metadata) = &input.kind else { return None };
        (with_distinct_names(&input.schema, &Fields::empty()) == input.schema)
            .then(|| Self { path: file.path().to_owned(), metadata: metadata.metadata().clone() })
    }
}

impl Output {
    pub fn part(&self) -> Result<Part, Error> {
        match &self.writer {
            Writer::Text(..) => Ok(Part::Text(Vec::new())),
            Writer::Parquet(writer) => writer.group().map(Part::Parquet).in_file(&self.name),
        }
    }

    /// Returns about how many bytes the part then holds. A fault is in the input.
    pub fn encode(&self, part: &mut Part, rows: &Rows<'_>) -> Result<usize, Fault> {
        match (&self.writer, part) {
            (Writer::Text(layout, _), Part::Text(bytes)) => layout.encode(rows, bytes).map(|()| bytes.len()),
            (Writer::Parquet(writer), Part::Parquet(group)) => writer.encode(group, rows),
            _ => unreachable!("each writer makes its own kind of part"),
        }
    }

    /// Finishes encoding, calls `wait`, and writes. `row_group` is the one that a splice copies.
    pub fn write(
        &self,
        part: Part,
        row_group: usize,
        wait: &dyn Fn() -> Result<(), Error>,
    ) -> Result<(), Error> {
        match (&self.writer, part) {
            (Writer::Text(layout, destination), Part::Text(bytes)) => {
                let bytes = layout.pack(bytes).in_file(&self.name)?;
                wait()?;
                std::io::Write::write_all(&mut *destination.lock().expect("writing does not panic"), &bytes)
                    .in_file(&self.name)
            }
            (Writer::Parquet(writer), Part::Parquet(group)) => {
                let columns = group.close().in_file(&self.name)?;
                wait()?;
                writer.write(columns, row_group).in_file(&self.name)
            }
            _ => unreachable!("each writer makes its own kind of part"),
        }
    }

    /// Puts the file under its name. Without this, nothing is left.
    pub fn commit(self) -> Result<(), Error> {
        let destination = match self.writer {
            Writer::Text(layout, destination) => {
                let mut destination = destination.into_inner().expect("writing does not panic");
                layout.end(&mut destination).map(|()| destination)
            }
            Writer::Parquet(writer) => writer.finish(),
        };
        destination.and_then(Destination::commit).in_file(&self.name)
    }
}
