//! `nearblock._native`: conversion between Python's objects and `nearblock-tables`.

mod blocks;
mod columns;
mod options;
mod results;
mod signals;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// With the system's, a query spent a tenth of its time paging in fresh memory.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn value_error(cause: impl ToString) -> PyErr {
    PyValueError::new_err(cause.to_string())
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::blocks::Blocks;
    #[pymodule_export]
    use super::columns::{take, text};
    #[pymodule_export]
    use super::results::{Joined, Report};

    #[pymodule_export]
    const FORMAT: u32 = nearblock_tables::Blockset::FORMAT;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
