//! Pruned answers against a scan of every block.

use nearblock::{
    Blocks, Columns, Detail, Index, Isa, Kernel, Keys, Planar, Points, Question, Rows, Rule, Simd, Space,
    Wgs84,
};
use nearblock_harness::shape::{Shape, Xy};
use nearblock_harness::workload::{self, SpaceName, Town};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::random::{condition, number};
use crate::support::globe::Patch;
use crate::support::scene::Scene;
use crate::support::{ask, blocks_of, seeds};

/// For each row, the blocks in order, each with the inputs that geometry gives it.
fn measure<S: Space>(
    space: S,
    shapes: &[Shape],
    points: &[Xy],
    is_boundary: bool,
) -> Vec<Vec<(usize, [f64; 5])>> {
    let to = |vertex: Xy, points: &[Xy]| {
        ask(space, &Index::new(&blocks_of(space, &[Shape::line([vertex])])).unwrap(), points).distances
    };
    let ends = shapes.iter().map(|shape| match (&shape.lines[..], shape.paths().count()) {
        ([line], 1) => Some((
            to(line[0], points),
            to(line[line.len() - 1], points),
            to(line[line.len() - 1], &line[..1])[0],
        )),
        _ => None,
    });
    let (ends, rows): (Vec<_>, workload::Rows) = (ends.collect(), points.iter().copied().collect());
    let everything = Question::all().within(f64::INFINITY).details([Detail::Along]);
    let query = Index::new(&blocks_of(space, shapes)).unwrap().prepare(if is_boundary {
        everything.boundary()
    } else {
        everything
    });
    let all = query.unwrap().answer(Points::new(space, &rows.x, &rows.y).unwrap()).unwrap();
    let of_row = |row: usize| {
        let mut hits: Vec<_> = all.row(row).collect();
        hits.sort_by_key(|hit| hit.block);
        let inputs = hits.into_iter().map(|hit| {
            let [start, end, span] =
                ends[hit.block].as_ref().map_or([f64::NAN; 3], |ends| [ends.0[row], ends.1[row], ends.2]);
            (hit.block, [hit.distance, start, end, span, hit.along.unwrap_or(f64::NAN)])
        });
        inputs.collect()
    };
    (0..points.len()).map(of_row).collect()
}

/// Returns the rows that had a block and were pruned.
fn check<S: Space>(space: S, shapes: &[Shape], points: &[Xy], seed: u64) -> usize {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let (is_boundary, mut pruned) = (seed.is_multiple_of(5), 0);
    let measured = measure(space, shapes, points, is_boundary);
    let Some(scale) = measured.iter().flatten().map(|pair| pair.1[0]).find(|&distance| distance > 0.0) else {
        return 0;
    };
    let mut column = |len: usize| -> Vec<f64> {
        let choices = [0.0, 1.0, 1.0, 2.0, 2.0, 7.5, scale, -1.0, f64::NAN];
        let kinds = random.random_range(3..=choices.len());
        (0..len).map(|_| *choices[..kinds].choose(random).unwrap()).collect()
    };
    let [a, b, c, d] = [shapes.len(), shapes.len(), points.len(), points.len()].map(&mut column);
    let (of_blocks, of_points) =
        (Columns::new().numbers("a", &a).numbers("b", &b), Columns::new().numbers("c", &c).numbers("d", &d));
    let (labels, xy): (_, workload::Rows) =
        (Keys::new((0..shapes.len()).map(|block| Some(block % 3))), points.iter().copied().collect());
    let row_labels = labels.find((0..points.len()).map(|row| Some(row / 50 % 3)));
    let isas: Vec<_> = Isa::ALL.into_iter().filter(|isa| isa.is_available()).collect();
    let index = Index::with_isa(&blocks_of(space, shapes), *isas.choose(random).unwrap()).unwrap();

    for round in 0..12 {
        let (depths, pairing) = ([0, 0, 1, 2].map(|_| random.random_range(0..3)), random.random_range(0..5));
        let (filter, value) =
            (condition(random, scale, depths[0]), number(random, scale, depths[1] + depths[2] / 2));
        let (has_filter, has_score) = (round % 3 != 0, round % 3 != 1);
        let radius = *[f64::INFINITY, f64::INFINITY, scale, 0.3 * scale].choose(random).unwrap();
        let k = *[1, 1, 3, 70, usize::MAX].choose(random).unwrap();
        let answer = |question: Question<'_>| {
            let rows = Rows::from(Points::new(space, &xy.x, &xy.y).unwrap()).columns(&of_points);
            let question = if has_filter { question.filter(&filter.text) } else { question }
                .columns(&of_blocks)
                .within(radius);
            let (question, rows) = match pairing {
                0 => (question.matching(&labels), rows.keys(&row_labels)),
                1 => (question.excluding(&labels), rows.ids(&row_labels)),
                _ => (question, rows),
            };
            index
                .prepare(if is_boundary { question.boundary() } else { question })
                .unwrap()
                .parallel()
                .answer(rows)
                .unwrap()
        };
        let ranked = if k == usize::MAX {
            Question::all()
        } else {
            Question::k_nearest(k).details((round > 5).then_some(Detail::Margin))
        };
        let found = answer(if has_score { ranked.score(&value.text) } else { ranked });
        let (counts, totals) =
            (answer(Question::count()).counts, answer(Question::total(&value.text)).totals);
        pruned += found.matches.iter().flatten().count().min(points.len() - found.scanned_rows);

        for (row, blocks) in measured.iter().enumerate() {
            let context =
                format!("seed={seed} round={round} row={row} where {} score {}", filter.text, value.text);
            let scanned = blocks.iter().filter_map(|&(block, [distance, start, end, span, along])| {
                let inputs = [distance, start, end, span, along, a[block], b[block], c[row], d[row]];
                let is_paired = pairing > 1 || (block % 3 == row / 50 % 3) == (pairing == 0);
                (is_paired && (!has_filter || (filter.value)(&inputs) == 1.0))
                    .then(|| (block, distance, (value.value)(&inputs) + 0.0))
            });
            let mut scanned: Vec<_> = scanned.collect();
            let within = || scanned.iter().filter(|found| found.1 <= radius);
            let total =
                within().map(|found| found.2).filter(|term| !term.is_nan()).fold(0.0, |sum, term| sum + term);
            assert_eq!(counts[row] as usize, within().count(), "{context}");
            assert!(
                totals[row] == total || totals[row].is_nan() && (total.is_nan() || blocks.is_empty()),
                "{context}"
            );

            scanned.retain(|found| !has_score || (!found.2.is_nan() && found.1 <= radius));
            let rank_by = |found: &(usize, f64, f64)| if has_score { found.2 } else { found.1 };
            scanned.sort_by(|a, b| rank_by(a).total_cmp(&rank_by(b)));
            let hits: Vec<_> = found.row(row).collect();
            assert_eq!(
                hits.len(),
                scanned.iter().filter(|found| found.1 <= radius).count().min(k),
                "{context}"
            );
            for (rank, (hit, expected)) in hits.iter().zip(&scanned).enumerate() {
                assert_eq!(
                    (hit.distance, hit.score),
                    (expected.1, has_score.then_some(expected.2)),
                    "{context}"
                );
                let is_level =
                    !has_score && scanned.iter().any(|other| (other.0, other.1) == (hit.block, hit.distance));
                assert!(hit.block == expected.0 || is_level, "{context}");
                let next = scanned.get(rank + 1).filter(|_| !found.margin.is_empty()).map(rank_by);
                assert_eq!(
                    hit.margin,
                    next.map(|next| if next == rank_by(expected) { 0.0 } else { next - rank_by(expected) }),
                    "{context}"
                );
            }
        }
    }
    pruned
}

#[test]
fn planar_formulas_equal_a_scan() {
    let pruned = seeds(60).map(|seed| {
        let mut scene = Scene::new(seed);
        let mut shapes = if seed % 4 == 3 { scene.polygons() } else { scene.lines() };
        shapes.push(Shape::line(
            shapes.iter().flat_map(Shape::paths).flatten().copied().take(150).collect::<Vec<_>>(),
        ));
        shapes.iter_mut().for_each(|shape| shape.lines.retain(|line| !line.is_empty()));
        check(Planar, &shapes, &scene.points(&shapes, 200), seed)
    });
    assert!(pruned.sum::<usize>() > 20_000);
}

#[test]
fn lon_lat_formulas_equal_a_scan() {
    let pruned = seeds(24).map(|seed| {
        let mut patch = Patch::new(seed);
        let shapes = patch.shapes(seed / 8 % 2 == 1);
        check(Wgs84, &shapes, &patch.points(&shapes, 60), seed)
    });
    assert!(pruned.sum::<usize>() > 1_000);
}

#[test]
fn formulas_on_a_town_equal_a_scan() {
    let town = Town::new(2_000, 5).streets(SpaceName::Planar);
    let rows = town.rows(300, 1);
    let points: Vec<_> = (0..300).map(|row| rows.point(row)).collect();
    assert!(seeds(4).map(|seed| check(Planar, &town.shapes, &points, seed)).sum::<usize>() > 3_000);
}

#[test]
fn the_ellipse_formula_is_the_built_in_rule() {
    let check = |blocks: &Blocks, rows: &workload::Rows| {
        let ellipse = Question::nearest()
            .filter("start_distance + end_distance < 1.2 * span")
            .score("start_distance + end_distance");
        let points = Points::planar(&rows.x, &rows.y).unwrap();
        let found = Index::new(blocks).unwrap().prepare(ellipse).unwrap().answer(points).unwrap();
        assert_eq!(found.matches, Simd::new(blocks, Rule::ELLIPSE).unwrap().nearest(points));
        found.scanned_rows
    };
    for seed in seeds(100) {
        let mut scene = Scene::new(seed);
        let shapes = scene.lines();
        check(&blocks_of(Planar, &shapes), &scene.points(&shapes, 500).into_iter().collect());
    }
    let town = Town::new(3_000, 1).streets(SpaceName::Planar);
    assert_eq!(check(town.planar().unwrap(), &town.rows(20_000, 1)), 0);
}
