//! Compiled code is freed. This is alone in its process, since it reads the process's mappings.

#![cfg(all(feature = "jit", target_os = "linux"))]

use nearblock::{Blocks, Jit, Points, Rule};

fn executable_bytes() -> u64 {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let spans =
        maps.lines().filter(|line| line.contains(" r-xp ")).map(|line| line.split(' ').next().unwrap());
    let address = |hex| u64::from_str_radix(hex, 16).unwrap();
    spans.map(|span| span.split_once('-').unwrap()).map(|(start, end)| address(end) - address(start)).sum()
}

#[test]
fn dropping_a_kernel_unmaps_its_code() {
    let blocks = Blocks::from_points(Points::planar(&[0.0], &[0.0]).unwrap()).unwrap();
    let before = executable_bytes();
    let kernels: Vec<_> = (0..20).map(|_| Jit::new(&blocks, Rule::Nearest).unwrap()).collect();
    assert!(executable_bytes() > before);
    drop(kernels);
    assert_eq!(executable_bytes(), before);
}
