//! Checking every timed answer, off the clock.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Result, anyhow, ensure};
use nearblock::{Matches, Rule};

use crate::reference::Verdict;
use crate::variant::Variant;
use crate::workload::{Rows, Workload};

/// The rows that the reference answers, or fewer where that would take over this many pairs.
const SAMPLED_ROWS: usize = 200;
const SAMPLED_PAIRS: usize = 4_000_000;
const FEWEST_SAMPLED_ROWS: usize = 8;

/// What the answers to one set of rows must agree with.
pub struct Checker {
    sampled: Vec<(usize, Verdict)>,
    /// The first kernel that answered, and its checksum.
    first: Option<(Variant, u64)>,
}

impl Checker {
    /// Asks the reference about rows spread evenly from the last back to the first.
    pub fn new(workload: &Workload, rule: Rule, rows: &Rows) -> Self {
        let count =
            (SAMPLED_PAIRS / workload.blocks.segments().max(1)).clamp(FEWEST_SAMPLED_ROWS, SAMPLED_ROWS);
        let chosen = (0..rows.x.len()).rev().step_by(rows.x.len().div_ceil(count).max(1));
        Self {
            sampled: chosen
                .map(|row| (row, Verdict::planar(&workload.shapes, rule, rows.point(row))))
                .collect(),
            first: None,
        }
    }

    /// Every variant must satisfy the reference, and this project's must agree to the bit.
    pub fn check(&mut self, variant: Variant, found: &Matches) -> Result<()> {
        for (row, verdict) in &self.sampled {
            verdict
                .check(found.row(*row))
                .map_err(|fault| anyhow!("{variant} is wrong at row {row}: {fault}"))?;
        }
        if variant.is_ours() {
            let checksum = checksum(found);
            let (first, agreed) = *self.first.get_or_insert((variant, checksum));
            ensure!(checksum == agreed, "{variant} and {first} give different results");
        }
        Ok(())
    }
}

fn checksum(found: &Matches) -> u64 {
    let mut hasher = DefaultHasher::new();
    for (block, distance) in found.blocks.iter().zip(&found.distances) {
        (block.map_or(u64::MAX, |block| block.index() as u64), distance.to_bits()).hash(&mut hasher);
    }
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use nearblock::Isa;

    use super::*;
    use crate::variant::Setup;
    use crate::workload::Town;

    #[test]
    fn one_wrong_bit_or_one_wrong_sampled_row_is_caught() {
        let (workload, naive) = (Town::new(200, 1).streets(), "naive".parse::<Variant>().unwrap());
        let (rows, mut found) = (workload.rows(1_000, 1), Matches::unmatched(1_000));
        let setup = Setup { rule: Rule::Nearest, isa: Isa::Portable };
        naive.prepare(&workload, setup).unwrap().run(&rows, &mut found);
        let mut checker = Checker::new(&workload, setup.rule, &rows);
        checker.check(naive, &found).unwrap();

        found.distances[998] = found.distances[998].next_up();
        assert!(checker.check(naive, &found).unwrap_err().to_string().contains("different results"));
        found.blocks[999] = None;
        assert!(checker.check(naive, &found).unwrap_err().to_string().contains("wrong at row 999"));
    }
}
