//! The `sweep` command: which trials make up each section of a report.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::builder::RangedU64ValueParser;
use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use nearblock::{Isa, Rule};

use crate::measure::{Settings, Trial};
use crate::results::{self, Environment, Map, Results, SectionRun};
use crate::variant::{Setup, Variant};
use crate::workload::{City, TOWN_SEGMENTS, Town, Workload};

const LADDER_ROWS: [usize; 7] = [1_000, 3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000];
const SMALL_ROWS: [usize; 7] = [1, 3, 10, 30, 100, 300, 1_000];
const MOST_ROWS: u64 = 100_000_000;

/// The options of `sweep`.
#[derive(Debug, Clone, Args)]
pub struct Sweep {
    /// GeoJSON blocks, gzipped or not [default: a generated town]
    #[arg(long, value_name = "FILE", requires = "points")]
    blocks: Option<PathBuf>,
    /// CSV points, gzipped or not, which are resampled with noise to each size
    #[arg(long, value_name = "FILE", requires = "blocks")]
    points: Option<PathBuf>,
    /// Kernels and peers, such as naive,parallel-simd [default: all that can do the work]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    variants: Vec<Variant>,
    /// The sizes of the ladder section [default: 1000 to 1000000, two to a decade]
    #[arg(long, value_name = "N,N", value_delimiter = ',')]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MOST_ROWS))]
    rows: Vec<usize>,
    /// How a block is chosen
    #[arg(long, default_value = "nearest")]
    rule: RuleName,
    /// Where distance is measured; planar projects lon/lat files to metres
    #[arg(long, default_value = "planar")]
    space: SpaceName,
    /// portable, avx2 or avx512 [default: the widest that this CPU has]
    #[arg(long)]
    isa: Option<Isa>,
    /// Threads for the parallel variants [default: one for each core]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
    threads: Option<usize>,
    /// Run these sections, and keep the others that DIR holds [default: all, or only the ladder
    /// with --blocks, --variants or --rows]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    sections: Vec<Section>,
    /// Also time the Python peers, in an interpreter that has benches/requirements.txt
    #[arg(long, value_name = "FILE")]
    python: Option<PathBuf>,
    /// Take samples of each cell for this long, and at most 15
    #[arg(long, value_name = "SECONDS", default_value = "0.15", value_parser = seconds)]
    cell_seconds: Duration,
    /// Leave out a cell whose call would take longer [default: 10, or 120 with --rows]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    max_seconds: Option<Duration>,
    /// The report's folder
    #[arg(long, value_name = "DIR", default_value = "reports/latest")]
    pub out: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum RuleName {
    Nearest,
    Ellipse,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum SpaceName {
    Planar,
    Wgs84,
}

/// A part of the report that is measured in one sitting.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Section {
    /// Every variant from 1k to 1M rows
    Ladder,
    /// 1 to 1k rows, where threads and compiling begin to pay
    Small,
}

impl Section {
    /// Its name on the command line and in stored results.
    pub fn name(self) -> String {
        self.to_possible_value().expect("no section is hidden").get_name().to_owned()
    }
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl Sweep {
    /// Measures the sections and stores the results.
    pub fn run(&self) -> Result<Results> {
        let settings = self.settings()?;
        let workload = self.workload()?;
        let keeps_others = !self.sections.is_empty() && self.out.join(results::FILE_NAME).exists();
        let mut results = if keeps_others { Results::load(&self.out)? } else { Results::empty() };
        std::fs::create_dir_all(&self.out)
            .with_context(|| format!("cannot create {}", self.out.display()))?;
        rayon::ThreadPoolBuilder::new().num_threads(settings.threads).build_global()?;

        for section in self.sections() {
            let (name, environment) = (section.name(), Environment::here());
            results.sections.retain(|run| run.name != name);
            results.cells.retain(|cell| cell.key.section != name);
            results.not_run.retain(|key| key.section != name);
            for trial in self.trials(section, &workload, settings.setup)? {
                let progress = progress_bar(&name, &trial);
                trial.run(&name, &settings, &progress, &mut results)?;
                progress.finish_and_clear();
            }
            if section == Section::Ladder {
                results.map = Map::of(&workload, settings.setup)?;
            }
            results.environment = environment.clone();
            results.sections.push(SectionRun {
                name,
                environment,
                max_seconds: settings.max_call.as_secs_f64(),
            });
        }
        results.save(&self.out)?;
        Ok(results)
    }

    fn settings(&self) -> Result<Settings> {
        let isa = self.isa.unwrap_or_else(Isa::best);
        if !isa.is_available() {
            bail!(nearblock::Error::IsaUnavailable(isa));
        }
        if self.space == SpaceName::Wgs84 {
            bail!("the scans are planar; --space planar projects lon/lat for them");
        }
        let rule = if self.rule == RuleName::Nearest { Rule::Nearest } else { Rule::ELLIPSE };
        Ok(Settings {
            setup: Setup { rule, isa },
            threads: self
                .threads
                .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from)),
            cell_time: self.cell_seconds,
            max_call: self.max_seconds.unwrap_or(Duration::from_secs(if self.rows.is_empty() {
                10
            } else {
                120
            })),
            python: self.python.clone(),
        })
    }

    fn workload(&self) -> Result<Workload> {
        let (Some(blocks), Some(points)) = (&self.blocks, &self.points) else {
            return Ok(Town::new(TOWN_SEGMENTS, 1).streets());
        };
        let (workload, summary) = City::read(blocks, points)?.workload()?;
        eprintln!("Read {summary}.");
        Ok(workload)
    }

    fn sections(&self) -> Vec<Section> {
        let is_plain = self.blocks.is_none() && self.variants.is_empty() && self.rows.is_empty();
        let is_wanted = |section: &Section| match self.sections.is_empty() {
            true => is_plain || *section == Section::Ladder,
            false => self.sections.contains(section),
        };
        Section::value_variants().iter().copied().filter(is_wanted).collect()
    }

    fn trials(&self, section: Section, workload: &Workload, setup: Setup) -> Result<Vec<Trial>> {
        let (variants, workload) = (self.variants(workload, setup)?, workload.clone());
        Ok(vec![match section {
            Section::Ladder => {
                let mut rows = if self.rows.is_empty() { LADDER_ROWS.to_vec() } else { self.rows.clone() };
                rows.sort_unstable();
                rows.dedup();
                Trial { workload, variants, rows }
            }
            Section::Small => {
                let variants = variants.into_iter().filter(|variant| variant.is_ours()).collect();
                Trial { workload, variants, rows: SMALL_ROWS.to_vec() }
            }
        }])
    }

    /// The variants asked for, which must all suit the work, or else all that do.
    fn variants(&self, workload: &Workload, setup: Setup) -> Result<Vec<Variant>> {
        self.variants.iter().try_for_each(|variant| variant.supports(workload, setup))?;
        let is_wanted = |variant: &Variant| match self.variants.is_empty() {
            true => {
                (self.python.is_some() || !variant.is_python()) && variant.supports(workload, setup).is_ok()
            }
            false => self.variants.contains(variant),
        };
        let variants: Vec<_> = Variant::all().filter(is_wanted).collect();
        if variants.is_empty() {
            Variant::all().try_for_each(|variant| variant.supports(workload, setup))?;
        }
        Ok(variants)
    }
}

fn progress_bar(section: &str, trial: &Trial) -> ProgressBar {
    eprintln!("Timing {section}: {}, {} segments", trial.workload.name, trial.workload.blocks.segments());
    let style = ProgressStyle::with_template("{elapsed:>4} {bar:28} {pos}/{len} sizes  {msg}");
    ProgressBar::new(trial.rows.len() as u64).with_style(style.expect("the template is valid"))
}
