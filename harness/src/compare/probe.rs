//! The small versioned subcommand through which one harness times another.
//!
//! `probe VERSION [--quick]` lists cells, and `probe VERSION [--quick] --cell NAME` takes one sample.
//! Both print JSON. Every later harness must still answer version 1.

use std::hash::Hasher;

use anyhow::{Context, Result, ensure};
use clap::Args;
use nearblock::{Isa, Rule};
use serde::{Deserialize, Serialize};

use crate::check::{Checker, checksum};
use crate::measure::{TIMED_SEED, buffers, timed};
use crate::variant::{Setup, Variant};
use crate::workload::{SpaceName, TOWN_SEGMENTS, Town, Workload};

/// The version that this harness speaks.
pub const VERSION: u32 = 1;

/// The options of `probe`.
#[derive(Debug, Clone, Args)]
pub struct Probe {
    version: u32,
    #[arg(long)]
    quick: bool,
    #[arg(long)]
    cell: Option<String>,
    /// Also put the answers to the reference
    #[arg(long)]
    check: bool,
}

/// One sample of one cell.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// A hash of the blocks, the rows and the way that they are timed.
    pub workload: String,
    /// A hash of the results.
    pub answers: String,
    /// How the results differ from the reference, if they were checked and do.
    pub fault: Option<String>,
    /// The least time to prepare, in nanoseconds.
    pub build_ns: u64,
    /// The least time of the first call after preparing.
    pub query_ns: u64,
}

/// The blocks of a cell, all from a generated town.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Work {
    Streets,
    Ellipse,
    City,
    LonLat,
    Points,
    Polygons,
}

struct Cell {
    variant: Variant,
    work: Work,
    rows: usize,
}

impl Cell {
    fn all(is_quick: bool) -> Vec<Self> {
        let mut cells = Vec::new();
        for variant in Variant::all().filter(|variant| variant.is_ours()) {
            let (works, sizes): (&[_], &[_]) = match (variant.is_scan(), variant.is_threaded(), is_quick) {
                (true, _, true) => (&[Work::Streets], &[1_000]),
                (true, true, false) => (&[Work::Streets], &[10_000]),
                (true, false, false) => (&[Work::Streets, Work::Ellipse], &[1_000, 10_000]),
                (false, true, true) => (&[Work::Streets], &[100_000]),
                (false, false, true) => {
                    (&[Work::City, Work::LonLat, Work::Points, Work::Polygons], &[30_000])
                }
                (false, true, false) => (&[Work::City], &[1_000_000]),
                (false, false, false) => {
                    (&[Work::City, Work::LonLat, Work::Points, Work::Polygons], &[1_000, 1_000_000])
                }
            };
            cells.extend(
                works.iter().flat_map(|&work| sizes.iter().map(move |&rows| Self { variant, work, rows })),
            );
        }
        cells
    }

    fn name(&self) -> String {
        let work = match self.work {
            Work::Streets => "streets",
            Work::Ellipse => "ellipse",
            Work::City => "city",
            Work::LonLat => "lon-lat",
            Work::Points => "points",
            Work::Polygons => "polygons",
        };
        format!("{}/{work}/{}", self.variant, self.rows)
    }

    fn workload(&self) -> Result<Workload> {
        let town = || Town::new(if self.rows < 1_000_000 { 3_000 } else { 30_000 }, 1);
        Ok(match self.work {
            Work::Streets | Work::Ellipse => Town::new(TOWN_SEGMENTS, 1).streets(SpaceName::Planar),
            Work::City => Town::new(30_000, 1).streets(SpaceName::Planar),
            Work::LonLat => town().streets(SpaceName::Wgs84),
            Work::Points => town().streets(SpaceName::Planar).centroids()?,
            Work::Polygons => town().parcels(),
        })
    }

    /// The fastest of a few is kept, which sheds most interruptions. Threads need more tries.
    fn repeats(&self) -> usize {
        if self.variant.is_threaded() { 3 } else { 2 }
    }

    fn sample(&self, is_checked: bool) -> Result<Reply> {
        let setup = Setup {
            rule: if self.work == Work::Ellipse { Rule::ELLIPSE } else { Rule::Nearest },
            isa: Isa::best(),
        };
        let workload = self.workload()?;
        let rows = workload.rows(self.rows, TIMED_SEED);
        let (mut found, mut build_ns, mut query_ns) = (buffers(&rows), u64::MAX, u64::MAX);
        for _ in 0..self.repeats() {
            let (prepared, prepare_ns) = timed(|| self.variant.prepare(&workload, setup));
            let prepared = prepared?;
            (build_ns, query_ns) =
                (build_ns.min(prepare_ns), query_ns.min(timed(|| prepared.run(&rows, &mut found)).1));
        }

        // The standard hasher may differ between the compilers of the two sides.
        let mut hasher = fnv::FnvHasher::default();
        let blocks = workload
            .segments
            .iter()
            .flat_map(|(ends, block)| [ends[0][0], ends[0][1], ends[1][0], ends[1][1], f64::from(*block)]);
        blocks
            .chain(rows.x.iter().chain(&rows.y).copied())
            .for_each(|value| hasher.write_u64(value.to_bits()));
        hasher.write_usize(self.repeats());
        let fault = is_checked
            .then(|| Checker::new(&workload, setup.rule, &rows).check(self.variant, &found).err())
            .flatten();
        Ok(Reply {
            workload: format!("{:016x}", hasher.finish()),
            answers: format!("{:016x}", checksum(&found)),
            fault: fault.map(|fault| fault.to_string()),
            build_ns,
            query_ns,
        })
    }
}

impl Probe {
    /// The JSON to print.
    pub fn run(&self) -> Result<String> {
        ensure!(
            self.version == VERSION,
            "this harness answers probe version {VERSION}, not {}",
            self.version
        );
        let cells = Cell::all(self.quick);
        let Some(name) = &self.cell else {
            return Ok(serde_json::to_string(&cells.iter().map(Cell::name).collect::<Vec<_>>())?);
        };
        let cell = cells
            .iter()
            .find(|cell| cell.name() == *name)
            .with_context(|| format!("there is no cell `{name}`"))?;
        Ok(serde_json::to_string(&cell.sample(self.check)?)?)
    }
}
