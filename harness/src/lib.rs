//! Workloads, timing, checking and reports for the `nearblock` kernels.
//!
//! The library serves the `nearblock-harness` command, the criterion benchmarks and the tests.

pub mod check;
pub mod compare;
pub mod files;
pub mod measure;
pub mod memory;
mod neighbourhood;
pub mod plan;
pub mod reference;
pub mod report;
pub mod results;
pub mod shape;
pub mod stats;
pub mod sweep;
pub mod variant;
pub mod workload;
