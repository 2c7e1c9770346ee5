use super::{Table, scan_kernel};
use crate::expr::TracedRule;
use crate::expr::interpret::{COLUMN_ROWS, Interpreter};
use crate::lanes::padded;
use crate::matches::Best;
use crate::{Blocks, Error, Rule};

/// The expressions that the JIT compiles, run by an interpreter: the measure of what compiling buys.
#[derive(Debug, Clone)]
pub struct Interpreted {
    table: Table,
    rule: TracedRule,
}

impl Interpreted {
    /// Prepares point and line blocks.
    pub fn new(blocks: &Blocks, rule: Rule) -> Result<Self, Error> {
        Ok(Self { table: Table::new(blocks, rule)?, rule: TracedRule::new(rule) })
    }

    fn search(&self, x: &[f64], y: &[f64], best: &mut [Best]) {
        let (mut floor, mut cost) =
            (Interpreter::<COLUMN_ROWS>::new(&self.rule.floor), Interpreter::new(&self.rule.cost));
        for (group, best) in best.chunks_mut(COLUMN_ROWS).enumerate() {
            let point = [x, y].map(|column| padded(&column[group * COLUMN_ROWS..]));
            for (position, candidate) in self.table.candidates.iter().enumerate() {
                if !floor
                    .evaluate(&point, candidate)
                    .iter()
                    .zip(&*best)
                    .any(|(&floor, best)| floor < best.cost)
                {
                    continue;
                }
                for (best, &cost) in best.iter_mut().zip(cost.evaluate(&point, candidate)) {
                    best.offer(cost, position as u32);
                }
            }
        }
    }
}

scan_kernel!(Interpreted);
