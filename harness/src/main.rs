//! The `nearblock-harness` command.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use nearblock_harness::report::{self, Document};
use nearblock_harness::results::Results;
use nearblock_harness::sweep::Sweep;

/// Times nearblock's kernels beside their peers, and draws the comparison.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    sweep: Sweep,
}

#[derive(Subcommand)]
enum Command {
    /// Time each variant at each size and write a report (the default)
    Sweep(Sweep),
    /// Redraw a report from its stored results
    Report {
        /// A folder that holds results.json
        dir: PathBuf,
    },
}

fn main() -> ExitCode {
    let Arguments { command, sweep } = Arguments::parse();
    run(command.unwrap_or(Command::Sweep(sweep))).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Sweep(sweep) => publish(&report::sweep(&sweep.run()?)?, &sweep.out)?,
        Command::Report { dir } => publish(&report::sweep(&Results::load(&dir)?)?, &dir)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn publish(document: &Document, folder: &Path) -> Result<()> {
    document.write(folder)?;
    // The report is on disk, so a closed pipe loses nothing.
    let _ = write!(std::io::stdout(), "{}", document.to_terminal());
    eprintln!("Wrote {}", folder.join("index.html").display());
    Ok(())
}
