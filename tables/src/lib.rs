//! Block files and point tables in, for the `nearblock` kernels.

mod blocks;
mod error;
mod location;
mod points;
mod source;

pub use blocks::{BlockFile, read_blocks};
pub use error::Error;
pub use location::{Column, Location, Wanted};
pub use points::{PointTable, read_points};
