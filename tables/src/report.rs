//! The closing summary of a job.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;

use nearblock::Answers;

use crate::crs::Crs;
use crate::error::Fault;
use crate::matcher::ground::Ground;
use crate::{Location, Options};

/// Distances share a bin if their `f32` differ only in this many last bits: by under 0.05%.
const BIN_BITS: u32 = 12;
const SHOWN_KEYS: usize = 5;

/// What a job met, in a few lines of text.
#[derive(Debug, Clone, Default)]
pub struct Report {
    location: String,
    unit: &'static str,
    is_bounded: bool,
    blocks: usize,
    pub(crate) unusable_blocks: usize,
    pub(crate) lost_blocks: usize,
    rows: u64,
    unlocated: u64,
    zeros: u64,
    /// `None` for a total, which does not tell.
    matched: Option<u64>,
    scanned: u64,
    /// For each bin of the distance to a row's first block: how many, and the greatest.
    bins: Vec<(u64, f64)>,
    /// The rows whose key no block has, and the first such keys by the alphabet.
    strays: u64,
    stray_keys: BTreeSet<String>,
}

impl Report {
    pub(crate) fn new(
        options: &Options,
        location: &Location,
        crs: Option<&Crs>,
        ground: &Ground,
        blocks: usize,
    ) -> Self {
        Self {
            location: format!("{location} ({})", crs.map_or("no CRS", |crs| &crs.name)),
            unit: ground.unit(),
            is_bounded: options.within.is_some(),
            blocks,
            matched: options.total.is_none().then_some(0),
            bins: vec![(0, 0.0); 1 << (31 - BIN_BITS)],
            ..Self::default()
        }
    }

    /// `x` is NaN where a row has no usable location.
    pub(crate) fn count_rows(&mut self, x: &[f64], zeros: usize) {
        self.rows += x.len() as u64;
        self.unlocated += x.iter().filter(|x| x.is_nan()).count() as u64;
        self.zeros += zeros as u64;
    }

    pub(crate) fn count_stray_keys<'a>(&mut self, keys: impl Iterator<Item = Cow<'a, str>>) {
        for key in keys {
            self.strays += 1;
            if self.stray_keys.len() <= SHOWN_KEYS || self.stray_keys.last().is_some_and(|last| *key < **last)
            {
                self.stray_keys.insert(key.into_owned());
                (self.stray_keys.len() > SHOWN_KEYS + 1).then(|| self.stray_keys.pop_last());
            }
        }
    }

    pub(crate) fn count_answers(&mut self, answers: &Answers) {
        let mut matched = answers.counts.iter().filter(|&&count| count > 0).count() as u64;
        let firsts = (0..answers.len())
            .filter_map(|row| answers.entries(row).next())
            .map(|entry| answers.matches.distances[entry]);
        for distance in firsts.filter(|distance| distance.is_finite()) {
            let (count, greatest) = &mut self.bins[((distance as f32).to_bits() >> BIN_BITS) as usize];
            (*count, *greatest, matched) = (*count + 1, greatest.max(distance), matched + 1);
        }
        self.matched = self.matched.map(|earlier| earlier + matched);
        self.scanned += answers.scanned_rows as u64;
    }

    pub(crate) fn check(&self) -> Result<(), Fault> {
        if self.rows > 0 && self.unlocated == self.rows {
            let zeros = if self.zeros > 0 { "; rows at exactly 0,0 count only with --keep-zero" } else { "" };
            return Err(format!(
                "none of the {} rows has a usable location in {}{zeros}",
                self.rows, self.location
            )
            .into());
        }
        Ok(())
    }

    /// The distance of this rank among the rows', from 0.
    fn distance(&self, rank: u64) -> Option<f64> {
        let mut passed = 0;
        let holds_rank = |&&(count, _): &&(u64, f64)| {
            passed += count;
            passed > rank
        };
        self.bins.iter().find(holds_rank).map(|bin| bin.1)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Rows: {}, located by {}", self.rows, self.location)?;
        if let Some(matched) = self.matched {
            let reason = if self.is_bounded { "with no block in range" } else { "with no eligible block" };
            write!(
                f,
                "\nMatched: {matched}. Unmatched: {} {reason}, ",
                self.rows - self.unlocated - matched
            )?;
        } else {
            f.write_str("\nUnmatched: ")?;
        }
        write!(f, "{} with no usable location", self.unlocated)?;
        if self.zeros > 0 {
            write!(f, " ({} at 0,0)", self.zeros)?;
        }
        write!(f, "\nBlocks: {}", self.blocks)?;
        for (count, what) in [
            (self.unusable_blocks, "empty or not finite"),
            (self.lost_blocks, "ruled out by a missing value"),
        ] {
            if count > 0 {
                write!(f, ", {count} {what}")?;
            }
        }
        let last = self.matched.unwrap_or(0).saturating_sub(1);
        let shown = |distance: f64| {
            format!(
                "{distance:.*} {}",
                (2.0 - distance.log10().floor()).clamp(0.0, 9.0) as usize * usize::from(distance > 0.0),
                self.unit
            )
        };
        match [last / 2, last.div_ceil(2), last].map(|rank| self.distance(rank)) {
            [Some(low), Some(high), Some(greatest)] => {
                write!(f, "\nDistance: median {}, greatest {}", shown((low + high) / 2.0), shown(greatest))?
            }
            _ => write!(f, "\nDistance: {}", self.unit)?,
        }
        if self.strays > 0 {
            let keys: Vec<_> =
                self.stray_keys.iter().take(SHOWN_KEYS).map(|key| format!("`{key:.40}`")).collect();
            let more = if self.stray_keys.len() > SHOWN_KEYS { " and more" } else { "" };
            write!(f, "\nKeys that no block has, in {} rows: {}{more}", self.strays, keys.join(", "))?;
        }
        if self.scanned > 0 && self.blocks > 1_000 {
            write!(
                f,
                "\nThe formula ruled out no block for {} rows, which is slow; --within would bound it",
                self.scanned
            )?;
        }
        Ok(())
    }
}
