//! Evaluating an expression without compiling it.

use super::{Expr, Input, Operator, Step};
use crate::lanes::Real;
use crate::rule::Candidate;

/// Rows that share the cost of reading a step.
pub(crate) const COLUMN_ROWS: usize = 32;

pub(crate) type Column = [f64; COLUMN_ROWS];

/// Runs an expression a step at a time, each step on a short column of rows.
pub(crate) struct Interpreter<'a> {
    steps: &'a [Step],
    values: Vec<Column>,
}

impl<'a> Interpreter<'a> {
    pub fn new(expr: &'a Expr) -> Self {
        Self { steps: &expr.steps, values: vec![[0.0; COLUMN_ROWS]; expr.steps.len()] }
    }

    pub fn evaluate(&mut self, point: &[Column; 2], candidate: &Candidate) -> &Column {
        for (position, &step) in self.steps.iter().enumerate() {
            let (earlier, later) = self.values.split_at_mut(position);
            let out = &mut later[0];
            match step {
                Step::Constant(value) => out.fill(value),
                Step::Input(Input::Point(axis)) => *out = point[axis],
                Step::Input(Input::Candidate(field)) => out.fill(candidate[field]),
                Step::Sqrt(operand) => fill(out, |row| earlier[operand][row].sqrt()),
                Step::Binary(operator, left, right) => {
                    let (left, right) = (&earlier[left], &earlier[right]);
                    match operator {
                        Operator::Add => fill(out, |row| left[row] + right[row]),
                        Operator::Sub => fill(out, |row| left[row] - right[row]),
                        Operator::Mul => fill(out, |row| left[row] * right[row]),
                        Operator::Div => fill(out, |row| left[row] / right[row]),
                    }
                }
                Step::IfLess { value, bound, then, otherwise } => {
                    let [value, bound, then, otherwise] =
                        [&earlier[value], &earlier[bound], &earlier[then], &earlier[otherwise]];
                    fill(out, |row| value[row].if_less(bound[row], then[row], otherwise[row]));
                }
            }
        }
        &self.values[self.steps.len() - 1]
    }
}

#[inline(always)]
fn fill(out: &mut Column, value: impl Fn(usize) -> f64) {
    for (row, out) in out.iter_mut().enumerate() {
        *out = value(row);
    }
}
