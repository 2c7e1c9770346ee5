//! Every question, alone and combined, on awkward scenes.

use nearblock::{
    Answers, Blocks, Detail, Index, Isa, Kernel, Keys, Match, Planar, Points, Question, Rows, Space, Wgs84,
};
use nearblock_harness::reference::Ranking;
use nearblock_harness::shape::{Shape, Xy};
use nearblock_harness::workload::{self, AnyBlocks, SpaceName, Town, Workload};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::globe::Patch;
use crate::support::scene::Scene;
use crate::support::{ask, blocks_of, seeds};
use crate::{answer, pairs};

/// A random question, with what its rows need. Labels run from 0, and a missing one is `None`.
struct Options {
    /// `None` for `all`.
    k: Option<usize>,
    radius: f64,
    subset: Option<Vec<bool>>,
    /// Of the blocks, and of the rows.
    keys: Option<[Vec<Option<u8>>; 2]>,
    ids: Option<[Vec<Option<u8>>; 2]>,
    is_boundary: bool,
}

impl Options {
    /// The lowest five bits of `mix` say which options are used.
    fn new(random: &mut ChaCha8Rng, mix: u64, [blocks, rows]: [usize; 2], distances: &[f64]) -> Self {
        let mut labels = |kinds: u8| {
            [blocks, rows]
                .map(|len| (0..len).map(|_| random.random_range(0..=kinds).checked_sub(1)).collect())
        };
        let (keys, ids) = ((mix & 1 != 0).then(|| labels(3)), (mix & 2 != 0).then(|| labels(5)));
        Self {
            k: *[Some(1), Some(1), Some(2), Some(7), Some(60), None].choose(random).unwrap(),
            radius: if mix & 4 != 0 { *distances.choose(random).unwrap() } else { f64::INFINITY },
            subset: (mix & 8 != 0).then(|| (0..blocks).map(|_| random.random_bool(0.6)).collect()),
            keys,
            ids,
            is_boundary: mix & 16 != 0,
        }
    }

    fn allows(&self, block: usize, row: usize) -> bool {
        let is_equal = |[of_blocks, of_rows]: &[Vec<Option<u8>>; 2]| {
            of_blocks[block].is_some() && of_blocks[block] == of_rows[row]
        };
        self.subset.as_ref().is_none_or(|subset| subset[block])
            && self.keys.as_ref().is_none_or(is_equal)
            && !self.ids.as_ref().is_some_and(is_equal)
    }

    /// Puts these options to `question`, for the chosen rows.
    fn answer<S: Space>(
        &self,
        space: S,
        index: &Index<S>,
        question: Question<'_>,
        points: &[Xy],
        chosen: &[usize],
    ) -> Answers {
        let encode = |[of_blocks, of_rows]: &[Vec<Option<u8>>; 2]| {
            let keys = Keys::new(of_blocks.iter().copied());
            (keys.find(chosen.iter().map(|&row| of_rows[row])), keys)
        };
        let (keys, ids) = (self.keys.as_ref().map(encode), self.ids.as_ref().map(encode));
        let columns: workload::Rows = chosen.iter().map(|&row| points[row]).collect();
        let (mut question, mut rows) =
            (question.within(self.radius), Rows::from(Points::new(space, &columns.x, &columns.y).unwrap()));
        if let Some((of_rows, keys)) = &keys {
            (question, rows) = (question.matching(keys), rows.keys(of_rows));
        }
        if let Some((of_rows, ids)) = &ids {
            (question, rows) = (question.excluding(ids), rows.ids(of_rows));
        }
        if let Some(subset) = &self.subset {
            question = question.subset(subset);
        }
        let question = if self.is_boundary { question.boundary() } else { question };
        index.prepare(question).unwrap().parallel().answer(rows).unwrap()
    }
}

fn outline(shape: &Shape) -> Shape {
    Shape { lines: shape.paths().cloned().collect(), polygons: Vec::new() }
}

/// The first `judged` rows go to the slow reference, and all to the plain query on each block alone.
fn check<S: Space>(space: S, name: SpaceName, shapes: &[Shape], points: &[Xy], judged: usize, seed: u64) {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let outlines: Vec<_> = shapes.iter().map(outline).collect();
    let alone = [shapes, &outlines].map(|shapes| -> Vec<_> {
        let to = |shape| {
            ask(space, &Index::new(&blocks_of(space, std::slice::from_ref(shape))).unwrap(), points).distances
        };
        shapes.iter().map(to).collect()
    });
    let radii: Vec<_> = alone[0].iter().map(|distances| distances[0].min(1e60)).collect();
    let isas = Isa::ALL.into_iter().filter(|isa| isa.is_available());
    let indexes: Vec<_> = isas.map(|isa| Index::with_isa(&blocks_of(space, shapes), isa).unwrap()).collect();
    let rows: Vec<_> = (0..points.len()).collect();

    for mix in [0, 1 << (seed % 5), seed % 32, random.random_range(0..32)] {
        let options = Options::new(random, mix, [shapes.len(), points.len()], &radii);
        let (k, alone) = (options.k.unwrap_or(usize::MAX), &alone[usize::from(options.is_boundary)]);
        let has_margin = options.k.is_some() && random.random_bool(0.5);
        let question = options.k.map_or(Question::all(), Question::k_nearest);
        let question = question
            .details(Detail::ALL.into_iter().filter(|&detail| detail != Detail::Margin || has_margin));
        let found = options.answer(space, &indexes[0], question.clone(), points, &rows);
        let counts = options.answer(space, &indexes[0], Question::count(), points, &rows).counts;

        for (row, &point) in points.iter().enumerate() {
            let context = format!("seed={seed} mix={mix} k={k} row={row} {point:?}");
            let allowed = (0..shapes.len()).filter(|&block| options.allows(block, row));
            let mut expected: Vec<_> = allowed
                .clone()
                .map(|block| alone[block][row])
                .filter(|distance| distance.is_finite())
                .collect();
            expected.sort_by(f64::total_cmp);
            let within = expected.partition_point(|&distance| distance <= options.radius);
            let hits: Vec<_> = found.row(row).collect();
            assert_eq!((hits.len(), counts[row] as usize), (within.min(k), within), "{context}");
            for (rank, hit) in hits.iter().enumerate() {
                assert_eq!([hit.distance, alone[hit.block][row]], [expected[rank]; 2], "{context}");
                let margin = expected.get(rank + 1).filter(|_| has_margin).map(|next| next - hit.distance);
                assert_eq!(hit.margin, margin, "{context}");
                // Blocks that truly tie come in order. Two that differ can still round to one distance.
                let is_tied = |block: &usize| {
                    shapes[*block] == shapes[hit.block] || hit.distance + alone[*block][row] == 0.0
                };
                let mut lower = allowed.clone().take_while(|&block| block < hit.block).filter(is_tied);
                assert!(lower.all(|block| hits[..rank].iter().any(|hit| hit.block == block)), "{context}");
            }
            if row < judged {
                let shapes = if options.is_boundary { &outlines } else { shapes };
                let reach = hits.get(k - 1).map_or(options.radius, |last| last.distance);
                let ranking = Ranking::new(
                    name,
                    allowed.map(|block| (block, &shapes[block])),
                    point,
                    [options.radius, reach],
                );
                let matches: Vec<_> =
                    hits.iter().map(|hit| Match { block: hit.block, distance: hit.distance }).collect();
                ranking.check(&matches, k, 0.0).unwrap_or_else(|fault| panic!("{context}: {fault}"));
            }
        }
        for index in &indexes {
            let sparse: Vec<_> = rows.iter().copied().rev().step_by(7).collect();
            let again = options.answer(space, index, question.clone(), points, &sparse);
            assert!(
                sparse.iter().zip(0..).all(|(&row, at)| again.row(at).eq(found.row(row))),
                "seed={seed} mix={mix}"
            );
        }
    }
}

/// Adds a block of many parts, and a ring and a line of many vertices, all through the others' vertices.
pub fn with_large_blocks(mut shapes: Vec<Shape>) -> Vec<Shape> {
    let vertices: Vec<Xy> = shapes.iter().flat_map(Shape::paths).flatten().copied().take(130).collect();
    if let Some(&first) = vertices.first() {
        let lines = shapes.iter().flat_map(Shape::paths).cloned().collect();
        let ring = Shape { polygons: vec![vec![[&vertices[..], &[first]].concat()]], ..Shape::default() };
        shapes.extend([Shape { lines, polygons: shapes[0].polygons.clone() }, ring, Shape::line(vertices)]);
    }
    shapes
}

#[test]
fn planar_questions_agree_with_the_reference() {
    for seed in seeds(64) {
        let mut scene = Scene::new(seed);
        let shapes = if seed / 32 % 2 == 0 { scene.lines() } else { scene.polygons() };
        let shapes = match seed % 7 {
            0 | 1 => with_large_blocks(shapes),
            2 => shapes
                .iter()
                .flat_map(Shape::paths)
                .map(|path| Shape::line([path[0]]))
                .chain([Shape::default()])
                .collect(),
            _ => shapes,
        };
        check(Planar, SpaceName::Planar, &shapes, &scene.points(&shapes, 600), 60, seed);
    }
}

#[test]
fn lon_lat_questions_agree_with_the_reference() {
    for seed in seeds(40) {
        let mut patch = Patch::new(seed);
        let shapes = patch.shapes(seed / 8 % 2 == 1);
        let shapes = if seed % 5 == 0 { with_large_blocks(shapes) } else { shapes };
        let judged = if seed % 5 == 0 { 0 } else { 2 };
        check(Wgs84, SpaceName::Wgs84, &shapes, &patch.points(&shapes, 200), judged, seed);
    }
}

#[test]
fn the_first_of_k_is_the_plain_answer_on_awkward_towns() {
    let town = Town::new(3_000, 2).streets(SpaceName::Planar);
    for town in town.awkward().unwrap() {
        let (index, rows) = (Index::new(town.planar().unwrap()).unwrap(), town.rows(20_000, 1));
        let points: Vec<_> = (0..rows.x.len()).map(|row| rows.point(row)).collect();
        let [one, three] = [1, 3].map(|k| answer(Planar, &index, Question::k_nearest(k), &points));
        assert!(
            (0..points.len()).all(|row| pairs(three.row(row).take(1)) == pairs(one.row(row))),
            "{}",
            town.name
        );
    }
}

/// Enough rows for every short cut, and one in five of them up to several kilometres away.
fn for_each_town(check: impl Fn(&Workload, &workload::Rows)) {
    let town = Town::new(3_000, 2);
    for town in [town.streets(SpaceName::Planar), town.streets(SpaceName::Wgs84), town.parcels()] {
        let (mut rows, random) = (town.rows(70_000, 1), &mut ChaCha8Rng::seed_from_u64(1));
        let reach = if town.space() == SpaceName::Planar { 6e3 } else { 0.06 };
        for value in rows.x.iter_mut().step_by(5).chain(rows.y.iter_mut().step_by(5)) {
            *value += random.random_range(-reach..reach);
        }
        check(&town, &rows);
    }
}

#[test]
fn the_nearest_with_a_key_is_the_first_of_two_however_many_keys_there_are() {
    fn check<S: Space>(space: S, blocks: &Blocks<S>, rows: &workload::Rows) {
        let index = Index::new(blocks).unwrap();
        for count in [2, 60, 400, usize::MAX] {
            let keys = Keys::new((0..blocks.len()).map(|block| Some(block % count)));
            let of_rows = keys.find((0..rows.x.len()).map(|row| Some(row % (count.min(blocks.len()) + 1))));
            let rows = Rows::from(Points::new(space, &rows.x, &rows.y).unwrap()).keys(&of_rows);
            let [one, two] = [1, 2].map(|k| {
                index.prepare(Question::k_nearest(k).matching(&keys)).unwrap().answer(rows).unwrap()
            });
            assert!((0..one.len()).all(|row| one.row(row).eq(two.row(row).take(1))), "{count} keys");
        }
    }
    for_each_town(|town, rows| match &*town.blocks {
        AnyBlocks::Planar(blocks) => check(Planar, blocks, rows),
        AnyBlocks::Wgs84(blocks) => check(Wgs84, blocks, rows),
    });
}

#[test]
fn a_row_counts_a_block_exactly_where_its_nearest_is_within_the_radius() {
    fn check<S: Space>(space: S, blocks: &Blocks<S>, rows: &workload::Rows) {
        let (index, points) = (Index::new(blocks).unwrap(), Points::new(space, &rows.x, &rows.y).unwrap());
        let nearest = index.nearest(points).distances;
        for radius in [0.0, 20.0, nearest[1], 150.0] {
            let counts =
                index.prepare(Question::count().within(radius)).unwrap().answer(points).unwrap().counts;
            assert!(
                counts.iter().zip(&nearest).all(|(&count, &far)| (count > 0) == (far <= radius)),
                "{radius}"
            );
        }
    }
    for_each_town(|town, rows| match &*town.blocks {
        AnyBlocks::Planar(blocks) => check(Planar, blocks, rows),
        AnyBlocks::Wgs84(blocks) => check(Wgs84, blocks, rows),
    });
}
