//! The index's memory. This is alone in its process, since it counts the whole heap.

use nearblock::{Index, Isa, Rule};
use nearblock_harness::measure::buffers;
use nearblock_harness::memory::kept_by;
use nearblock_harness::shape::Shape;
use nearblock_harness::variant::{Setup, Variant};
use nearblock_harness::workload::{SpaceName, Town, Workload};

#[test]
fn an_index_takes_under_100_bytes_a_segment_and_its_lists_stay_under_the_cap() {
    let (indexed, setup) =
        ("indexed".parse::<Variant>().unwrap(), Setup { rule: Rule::Nearest, isa: Isa::best() });
    let footprints = (0..10_000).map(|nth| {
        let ring = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 0.0]];
        let ring = ring
            .map(|[x, y]| [(f64::from(nth % 100) + x / 2.0) * 1e-4, (f64::from(nth / 100) + y / 2.0) * 1e-4]);
        Shape { polygons: vec![vec![ring.to_vec()]], ..Shape::default() }
    });
    let footprints =
        Workload::new("footprints", SpaceName::Wgs84, footprints.collect(), [[0.005; 2]]).unwrap();
    for town in [footprints, Town::new(500_000, 1).streets(SpaceName::Planar)] {
        let (index, built) = kept_by(|| indexed.prepare(&town, setup).unwrap());
        assert!((32..=100).contains(&(built as usize / town.segments.len())), "{}: {built}", town.name);
        let rows = town.rows(600_000, 1);
        let mut found = buffers(&town, &rows);
        let ((), lists) = kept_by(|| index.run(&rows, &mut found));
        assert!((1..=Index::CACHE_BYTES).contains(&(lists as usize)), "{}: {lists}", town.name);
        assert_eq!(kept_by(|| index.run(&rows, &mut found)).1, 0);
    }
}
