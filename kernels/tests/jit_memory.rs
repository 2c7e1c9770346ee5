//! Compiled code is freed. This is alone in its process, since it reads the process's mappings.

#![cfg(all(feature = "jit", target_os = "linux"))]

use std::sync::Mutex;

use nearblock::{Blocks, Index, Jit, Points, Question, Rule};

static ALONE: Mutex<()> = Mutex::new(());

fn executable_bytes() -> u64 {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let spans =
        maps.lines().filter(|line| line.contains(" r-xp ")).map(|line| line.split(' ').next().unwrap());
    let address = |hex| u64::from_str_radix(hex, 16).unwrap();
    spans.map(|span| span.split_once('-').unwrap()).map(|(start, end)| address(end) - address(start)).sum()
}

fn resident_pages() -> u64 {
    std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().parse().unwrap()
}

fn one_block() -> Blocks {
    Blocks::from_points(Points::planar(&[0.0], &[0.0]).unwrap()).unwrap()
}

#[test]
fn dropping_a_kernel_unmaps_its_code() {
    let (_alone, before) = (ALONE.lock().unwrap(), executable_bytes());
    let kernels: Vec<_> = (0..20).map(|_| Jit::new(&one_block(), Rule::Nearest).unwrap()).collect();
    assert!(executable_bytes() > before);
    drop(kernels);
    assert_eq!(executable_bytes(), before);
}

/// An unoptimised Cranelift takes minutes over the full number.
#[test]
fn compiling_and_dropping_formulas_keeps_memory_flat() {
    let (_alone, index) = (ALONE.lock().unwrap(), Index::new(&one_block()).unwrap());
    let compile = |formulas: u32| {
        (0..formulas).for_each(|nth| {
            drop(index.prepare(Question::nearest().score(&format!("exp(distance) + {nth}"))).unwrap())
        });
        (executable_bytes(), resident_pages())
    };
    let (before, after) = (compile(100), compile(if cfg!(debug_assertions) { 1_000 } else { 100_000 }));
    assert!(after.0 == before.0 && after.1 < before.1 + 256, "{before:?} to {after:?}");
}
