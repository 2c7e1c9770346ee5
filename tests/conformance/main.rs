//! One suite for every kernel, serial and parallel, on every instruction set.
//!
//! An instruction set that this CPU lacks shows as ignored.

mod cases;
mod interface;
mod seeded;
#[path = "../support/mod.rs"]
mod support;

use libtest_mimic::{Arguments, Trial};
use nearblock::{
    Blocks, Broadcast, Error, Index, Interpreted, Isa, Jit, Kernel, Matches, Naive, Parallel, Planar, Rule,
    Simd,
};
use nearblock_harness::shape::Xy;

type Prepare = fn(&Blocks, Rule, Isa) -> Result<Box<dyn Kernel>, Error>;

/// A kernel under test.
#[derive(Clone, Copy)]
struct Subject {
    prepare: Prepare,
    isa: Isa,
    is_parallel: bool,
}

impl Subject {
    fn prepare(self, blocks: &Blocks, rule: Rule) -> Result<Box<dyn Kernel>, Error> {
        let kernel = (self.prepare)(blocks, rule, self.isa)?;
        Ok(if self.is_parallel { Box::new(Parallel(kernel)) } else { kernel })
    }

    fn ask(self, blocks: &Blocks, rule: Rule, points: &[Xy]) -> Matches {
        support::ask(Planar, &self.prepare(blocks, rule).unwrap(), points)
    }
}

type Test = (&'static str, fn(Subject));

macro_rules! tests {
    ($($test:path),* $(,)?) => { &[$((stringify!($test), $test)),*] };
}

const EVERY_KERNEL: &[Test] = tests![
    cases::distance_runs_to_the_edge,
    cases::ties_go_to_the_lowest_block,
    cases::a_point_level_with_a_shared_vertex_ties,
    cases::repeated_coordinates_hide_nothing,
    cases::bad_blocks_keep_their_positions,
    cases::degenerate_lines_are_points,
    cases::bad_points_disturb_no_other_row,
    cases::nothing_to_match_or_nothing_to_ask,
    cases::one_huge_edge_among_short_ones,
    cases::extreme_coordinates_do_not_overflow,
    interface::strided_views_give_the_same_results,
    interface::callers_buffers_are_overwritten_or_refused,
    seeded::every_length_with_the_winner_in_every_lane,
    seeded::nearest_agrees_with_the_reference,
    seeded::batches_and_row_order_change_nothing,
];

const SCANS: &[Test] = tests![
    cases::ellipse_is_not_nearest,
    cases::ellipse_takes_only_open_single_lines,
    interface::scans_refuse_polygons_and_bad_stretches,
    seeded::ellipse_agrees_with_the_reference,
];

const PLAIN: &[Isa] = &[Isa::Portable];

const KERNELS: &[(&str, &[Isa], &[Test], Prepare)] = &[
    ("naive", PLAIN, SCANS, |blocks, rule, _| Ok(Box::new(Naive::new(blocks, rule)?))),
    ("broadcast", PLAIN, SCANS, |blocks, rule, _| Ok(Box::new(Broadcast::new(blocks, rule)?))),
    ("interpreted", PLAIN, SCANS, |blocks, rule, _| Ok(Box::new(Interpreted::new(blocks, rule)?))),
    ("jit", PLAIN, SCANS, |blocks, rule, _| Ok(Box::new(Jit::new(blocks, rule)?))),
    ("simd", &Isa::ALL, SCANS, |blocks, rule, isa| Ok(Box::new(Simd::with_isa(blocks, rule, isa)?))),
    ("indexed", &Isa::ALL, &[], |blocks, _, isa| Ok(Box::new(Index::with_isa(blocks, isa)?))),
    ("lazy", PLAIN, &[], |blocks, _, isa| Ok(Box::new(Index::lazy(blocks, isa)?))),
];

fn main() {
    let mut trials = Vec::new();
    for &(kernel, isas, own_tests, prepare) in KERNELS {
        for (&isa, is_parallel) in isas.iter().flat_map(|isa| [(isa, false), (isa, true)]) {
            for &(name, test) in EVERY_KERNEL.iter().chain(own_tests) {
                let name = format!("{}{kernel}::{isa}::{name}", if is_parallel { "parallel-" } else { "" });
                let trial = Trial::test(name, move || {
                    test(Subject { prepare, isa, is_parallel });
                    Ok(())
                });
                trials.push(trial.with_ignored_flag(!isa.is_available()));
            }
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
