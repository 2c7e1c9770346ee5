//! Everything that can be timed, by name.

pub mod python;

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Result, bail};
use nearblock::{Broadcast, Interpreted, Isa, Jit, Kernel, Matches, Naive, Parallel, Points, Rule, Simd};

use crate::workload::{Rows, Workload};

/// The choices that every variant of a run shares.
#[derive(Debug, Clone, Copy)]
pub struct Setup {
    /// How a block is chosen.
    pub rule: Rule,
    /// The instructions of the kernels that have a choice.
    pub isa: Isa,
}

/// A variant that is ready for rows.
pub struct Prepared {
    run: Box<Run>,
    /// The part of preparing that went on compiling.
    pub compile_time: Option<Duration>,
}

type Run = dyn Fn(&Rows, &mut Matches) + Sync;

impl Prepared {
    /// Answers the rows, into buffers of their length.
    pub fn run(&self, rows: &Rows, found: &mut Matches) {
        (self.run)(rows, found);
    }

    fn kernel(kernel: impl Kernel + 'static, is_parallel: bool) -> Self {
        let kernel: Box<dyn Kernel> = if is_parallel { Box::new(Parallel(kernel)) } else { Box::new(kernel) };
        let run = move |rows: &Rows, found: &mut Matches| {
            Points::planar(&rows.x, &rows.y)
                .and_then(|points| kernel.nearest_into(points, &mut found.blocks, &mut found.distances))
                .expect("the columns and the buffers have one length");
        };
        Self { run: Box::new(run), compile_time: None }
    }
}

/// What does the work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Engine {
    Naive,
    Broadcast,
    Interpreted,
    Jit,
    SimdWide,
    Simd,
    /// A peer in the Python script, and whether it uses every thread.
    Python {
        is_threaded: bool,
    },
}

const ENGINES: [(&str, Engine); 11] = [
    ("naive", Engine::Naive),
    ("broadcast", Engine::Broadcast),
    ("interpreted", Engine::Interpreted),
    ("jit", Engine::Jit),
    ("simd-wide", Engine::SimdWide),
    ("simd", Engine::Simd),
    ("pandas-apply", Engine::Python { is_threaded: false }),
    ("numpy", Engine::Python { is_threaded: false }),
    ("numba", Engine::Python { is_threaded: false }),
    ("numba-tiled", Engine::Python { is_threaded: false }),
    ("dask-numba", Engine::Python { is_threaded: true }),
];

/// The start of the name of a kernel that runs on every thread.
pub const PARALLEL_PREFIX: &str = "parallel-";

/// A kernel, serial or parallel, or a peer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Variant {
    name: &'static str,
    engine: Engine,
    is_parallel: bool,
}

impl Variant {
    /// Every variant: each kernel followed by its parallel form, then the peers.
    pub fn all() -> impl Iterator<Item = Self> {
        (ENGINES.into_iter())
            .flat_map(|(name, engine)| [false, true].map(|is_parallel| Self { name, engine, is_parallel }))
            .filter(|variant| variant.is_ours() || !variant.is_parallel)
    }

    /// Whether it is one of this project's kernels.
    pub fn is_ours(self) -> bool {
        !self.is_python()
    }

    /// Whether the Python script runs it.
    pub fn is_python(self) -> bool {
        matches!(self.engine, Engine::Python { .. })
    }

    /// Whether it runs on more than one thread.
    pub fn is_threaded(self) -> bool {
        self.is_parallel || self.engine == Engine::Python { is_threaded: true }
    }

    /// The instruction set that it runs on.
    pub fn isa(self, setup: Setup) -> String {
        match self.engine {
            Engine::Simd => setup.isa.to_string(),
            Engine::Jit | Engine::Python { .. } => "native".to_owned(),
            _ => Isa::Portable.to_string(),
        }
    }

    /// Fails, with the reason, if the variant cannot do this work.
    pub fn supports(self, workload: &Workload, setup: Setup) -> Result<()> {
        if workload.shapes.iter().any(|shape| !shape.polygons.is_empty()) {
            bail!("{self} takes only points and lines, and {} has polygons", workload.name);
        }
        if !self.is_ours() && setup.rule != Rule::Nearest {
            bail!("{self} has only the nearest rule");
        }
        Ok(())
    }

    /// Builds the variant, which must not be a Python peer, on the workload's blocks.
    pub fn prepare(self, workload: &Workload, Setup { rule, isa }: Setup) -> Result<Prepared> {
        let (blocks, is_parallel) = (&workload.blocks, self.is_parallel);
        Ok(match self.engine {
            Engine::Naive => Prepared::kernel(Naive::new(blocks, rule)?, is_parallel),
            Engine::Broadcast => Prepared::kernel(Broadcast::new(blocks, rule)?, is_parallel),
            Engine::Interpreted => Prepared::kernel(Interpreted::new(blocks, rule)?, is_parallel),
            Engine::Jit => {
                let jit = Jit::new(blocks, rule)?;
                Prepared { compile_time: Some(jit.compile_time()), ..Prepared::kernel(jit, is_parallel) }
            }
            Engine::SimdWide => Prepared::kernel(Simd::with_isa(blocks, rule, Isa::Portable)?, is_parallel),
            Engine::Simd => Prepared::kernel(Simd::with_isa(blocks, rule, isa)?, is_parallel),
            Engine::Python { .. } => bail!("{self} runs in Python"),
        })
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_parallel { PARALLEL_PREFIX } else { "" }, self.name)
    }
}

impl FromStr for Variant {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::all().find(|variant| variant.to_string() == name.trim()).ok_or_else(|| {
            let known: Vec<_> = Self::all().map(|variant| variant.to_string()).collect();
            format!("unknown variant `{name}`; choose from {}", known.join(", "))
        })
    }
}
