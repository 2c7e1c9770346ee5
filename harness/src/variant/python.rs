//! Running a peer in `benches/peers.py`, one sample on each request.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use nearblock::{BlockId, Matches};
use serde::Deserialize;
use tempfile::TempDir;
use wkt::ToWkt;

use super::Variant;
use crate::measure::Sample;
use crate::workload::{Rows, Workload};

const SCRIPT: &str = include_str!("../../../benches/peers.py");

/// A Python process that holds one peer and the blocks.
pub struct PythonPeer {
    process: Child,
    replies: BufReader<ChildStdout>,
    folder: TempDir,
}

#[derive(Deserialize)]
struct Reply {
    build_ns: u64,
    query_ns: u64,
}

impl PythonPeer {
    /// Starts the script under `interpreter`.
    pub fn start(interpreter: &Path, variant: Variant, workload: &Workload, threads: usize) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let blocks: Vec<_> = workload.shapes.iter().map(|shape| shape.to_geometry().wkt_string()).collect();
        fs::write(folder.path().join("blocks.wkt"), blocks.join("\n"))?;
        fs::write(folder.path().join("peers.py"), SCRIPT)?;
        let threads = if variant.is_threaded() { threads } else { 1 }.to_string();
        let mut process = Command::new(interpreter)
            .args([folder.path().join("peers.py"), folder.path().to_owned()])
            .args([variant.to_string(), threads.clone()])
            .env("OMP_NUM_THREADS", threads)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start {}", interpreter.display()))?;
        let replies = BufReader::new(process.stdout.take().context("the peer has no output")?);
        Ok(Self { process, replies, folder })
    }

    /// Has the peer prepare the blocks and answer the rows once.
    pub fn sample(&mut self, rows: &Rows, found: &mut Matches) -> Result<Sample> {
        let file = |name| self.folder.path().join(name);
        fs::write(
            file("rows.f64"),
            rows.x.iter().chain(&rows.y).flat_map(|v| v.to_ne_bytes()).collect::<Vec<_>>(),
        )?;
        let mut reply = String::new();
        // A script that has died fails the write or the read, and has printed its own reason.
        let asked = self.process.stdin.as_mut().is_some_and(|requests| writeln!(requests).is_ok());
        ensure!(
            asked && self.replies.read_line(&mut reply)? > 0,
            "the Python script stopped; it needs the packages in benches/requirements.txt"
        );
        let Reply { build_ns, query_ns } = serde_json::from_str(&reply)?;
        let words = |name| fs::read(file(name)).map(|bytes| bytes.as_chunks::<8>().0.to_vec());
        found.blocks = words("blocks.i64")?
            .into_iter()
            .map(|word| BlockId::new(i64::from_ne_bytes(word) as u32))
            .collect();
        found.distances = words("distances.f64")?.into_iter().map(f64::from_ne_bytes).collect();
        ensure!(
            found.blocks.len() == rows.x.len() && found.distances.len() == rows.x.len(),
            "rows are missing"
        );
        Ok(Sample { build_ns, query_ns, ..Sample::default() })
    }
}

impl Drop for PythonPeer {
    fn drop(&mut self) {
        // Waiting closes the script's input, which ends its loop.
        let _ = self.process.wait();
    }
}
