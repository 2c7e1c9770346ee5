//! Searching the tree on the ellipsoid, by straight lines through the Earth.

use super::anchor::Anchor;
use super::edges::{Edges, across_lanes};
use super::metric::{Distortion, Metric, Scratch};
use super::rows::{Group, RowSet};
use super::seams;
use super::sweep::{Frontier, Sweep};
use super::tree::{Route, Tree, leaf_bounds};
use crate::Wgs84;
use crate::bounds::Bounds;
use crate::ellipsoid::{DEGREE, LEAST_RADIUS_M, Parallel, Place, difference3, dot3, wrap_lon};
use crate::geodesic::{CHORD_RANGE_M, ERROR_M, FlatMap, RELATIVE_ERROR, Viewpoint, bow_m};
use crate::lanes::{LANES, Machine, Real, Vector, set_lanes};
use crate::matches::Best;
use crate::segment::{Ends, dot};

/// Beyond this chord, ranking by chords would leave too many edges to decide; see [`Anchor`].
pub(super) const FAR_M: f64 = CHORD_RANGE_M;

/// A flat map that may be off by a greater share lets too many edges through its screen.
const MOST_DISTORTION: f64 = 0.004;

/// In a list, an edge whose squared flat distance is this many times another's loses to it: each
/// distance is off by at most [`MOST_DISTORTION`], and by a tenth of a millimetre in over a metre.
const FLAT_SPREAD: f64 = 1.0 + 5.0 * MOST_DISTORTION;

/// Boxes in Earth-centred coordinates. No geodesic is shorter than its chord.
#[derive(Debug)]
pub(super) struct Globe(Tree<3>);

/// The chords of a leaf's edges, and how far each edge can stray from its own.
pub(super) struct Chords<V> {
    pub ends: [[V; 3]; 2],
    pub bow_m: V,
}

impl<V: Vector<f64>> Chords<V> {
    #[inline(always)]
    pub fn new(ends: Ends<V>) -> Self {
        let (a, b) = (Place::new(ends[0]), Place::new(ends[1]));
        Self { ends: [a.position_m, b.position_m], bow_m: bow_m(ends, a.parallel.cos) }
    }

    #[inline(always)]
    pub fn distance_m(&self, position: [f64; 3]) -> V {
        let ([a, b], number) = (self.ends, |value| self.bow_m.constant(value));
        let (step, from_a) = (
            difference3(b, a),
            difference3([number(position[0]), number(position[1]), number(position[2])], a),
        );
        let share = (dot3(from_a, step) / (dot3(step, step) + number(1e-100)))
            .greater(number(0.0))
            .lesser(number(1.0));
        let gap = difference3(from_a, [share * step[0], share * step[1], share * step[2]]);
        dot3(gap, gap).sqrt()
    }
}

/// Rules edges out by their chords, so that few reach the deciding formula.
pub(super) struct ChordScreen {
    position: [f64; 3],
    /// Some edge's chord is at most `reach`, and no winner's is `limit` or more.
    reach: f64,
    limit: f64,
    /// The chord beyond which the window is not widened, because an [`Anchor`] takes over.
    widest: f64,
}

impl ChordScreen {
    #[inline(always)]
    pub fn new(position: [f64; 3], within: f64) -> Self {
        Self { position, reach: f64::INFINITY, limit: with_error(within), widest: f64::INFINITY }
    }

    /// Takes in eight edges, and returns a chord that each is no nearer than.
    #[inline(always)]
    pub fn floors<V: Vector<f64>>(&mut self, chords: &Chords<V>) -> V {
        let distances = chords.distance_m(self.position);
        self.reach = self.reach.lesser((distances + chords.bow_m).least());
        self.limit =
            self.limit.lesser(with_error(self.reach + curvature_window(self.reach.lesser(self.widest))));
        distances - chords.bow_m
    }

    /// The lanes whose edges could yet win.
    #[inline(always)]
    pub fn contenders<V: Vector<f64>>(&self, floors: V) -> impl Iterator<Item = usize> + use<V> {
        set_lanes(floors.less_bits(floors.constant(self.limit)))
    }

    /// Adds those of eight edges, numbered from `first`, that could yet win.
    #[inline(always)]
    fn admit<V: Vector<f64>>(&mut self, ends: Ends<V>, first: usize, survivors: &mut Scratch) {
        let floors = self.floors(&Chords::new(ends));
        for lane in self.contenders(floors) {
            survivors.push((floors.to_array()[lane], (first + lane) as u32));
        }
    }

    /// Drops the edges that later ones ruled out, and those that only filled a vector.
    #[inline(always)]
    fn keep_contenders(&self, edges: usize, survivors: &mut Scratch) {
        survivors.retain(|&(floor, id)| floor < self.limit && (id as usize) < edges);
    }
}

/// The greatest true distance of an edge that the deciding formula could put at `distance_m` or
/// less, or level with an edge that is truly there. Both can err, and positions add micrometres.
#[inline(always)]
pub(super) fn with_error(distance_m: f64) -> f64 {
    distance_m * (1.0 + 2.0 * RELATIVE_ERROR) + 2.1 * ERROR_M
}

/// How much longer than `chord_m` the chord of a shorter geodesic can be.
///
/// A geodesic is no longer than the arc on its chord at the least radius of curvature, and no
/// shorter than that at the greatest, 1.0101 times as much. Equating the two gives a share of
/// `0.0101 (1 - a cot a)`, and with `x = sin a` the bracket is at most `x²/3 + 2x⁴/3`.
#[inline(always)]
fn curvature_window(chord_m: f64) -> f64 {
    let x_sq = (chord_m / (2.0 * LEAST_RADIUS_M)).powi(2);
    chord_m * 0.0104 * x_sq * (1.0 + 2.0 * x_sq) / 3.0
}

/// Rows whose block is within their own flat map's range are swept, unless the map would wrap.
impl Sweep<3> for Globe {
    type Row = FlatMap;

    #[inline(always)]
    fn row(point: [f64; 2]) -> (FlatMap, [f64; 3]) {
        let view = Viewpoint::new(point);
        (view.map, view.place.position_m)
    }

    #[inline(always)]
    fn leaf_costs<M: Machine>(machine: M, edges: &Edges, leaf: usize, map: &FlatMap) -> M::F64 {
        let (map, ends) = (map.splat(machine), across_lanes(machine, &edges.leaves()[leaf]));
        map.cost_in_range(if edges.is_points { map.gap_from(ends[0]) } else { map.gap(ends) })
    }

    #[inline(always)]
    fn limit_sq(map: &FlatMap, cost: f64, within: f64) -> f64 {
        let is_settled = Self::settle(&map.unless_near_seams(), cost) >= 0.0;
        if is_settled { with_error(cost.sqrt().lesser(within)).powi(2) } else { -1.0 }
    }
}

impl Metric for Globe {
    type Space = Wgs84;

    type View<R: Real> = FlatMap<R>;

    const SEARCH_COST: u32 = 64;

    /// Cutting an edge and scaling it to metres each round by under 1e-13 degrees. Short of
    /// [`Globe::is_on_seam`], a nanometre of rounding in a position is under 1e-11 of longitude.
    const BLUR: f64 = 1e-10;

    #[inline(always)]
    fn is_on_seam([lon, lat]: [f64; 2]) -> bool {
        (lon.abs() >= 180.0 - Self::BLUR) | (lat.abs() > 89.9)
    }

    #[inline(always)]
    fn cut(edge: Ends, pieces: &mut Vec<Ends>) {
        seams::cut(edge, pieces);
    }

    fn unroll(ring: &[[f64; 2]], edges: &mut Vec<Ends>) {
        seams::unroll(ring, edges);
    }

    #[inline(always)]
    fn new<M: Machine>(machine: M, edges: &Edges) -> Self {
        let mut leaves = Vec::with_capacity(edges.leaves().len());
        for leaf in edges.leaves() {
            let Chords { ends, bow_m } = Chords::new(across_lanes(machine, leaf));
            leaves.push(leaf_bounds(ends, bow_m));
        }
        Self(Tree::new(leaves))
    }

    #[inline(always)]
    fn wrap(lon: f64) -> f64 {
        wrap_lon(lon, 0.0)
    }

    #[inline(always)]
    fn view<R: Real>(point: [R; 2]) -> FlatMap<R> {
        FlatMap::new(point)
    }

    #[inline(always)]
    fn cost<R: Real>(map: &FlatMap<R>, ends: Ends<R>) -> R {
        map.distance_sq(map.gap(ends))
    }

    #[inline(always)]
    fn cost_of_point<R: Real>(map: &FlatMap<R>, vertex: [R; 2]) -> R {
        map.distance_sq(map.gap_from(vertex))
    }

    #[inline(always)]
    fn settle<R: Real>(map: &FlatMap<R>, least: R) -> R {
        map.if_in_range(least, FLAT_SPREAD)
    }

    #[inline(always)]
    fn decide_unsettled<I: Iterator<Item = u32>, const N: usize>(
        edges: &Edges,
        group: &mut Group<N>,
        list: impl Fn(usize) -> I,
    ) {
        for row in group.rows().which(|row| group.costs[row] < 0.0).filter(|&row| list(row).next().is_some())
        {
            let (view, mut best, mut latest) = (Viewpoint::new(group.point(row)), Best::NONE, u32::MAX);
            let flat_sq = |id: u32| {
                let gap = view.map.gap(edges.edges[id as usize].0);
                dot(gap, gap)
            };
            let limit_sq = FLAT_SPREAD * list(row).map(flat_sq).fold(f64::INFINITY, f64::min);
            for id in
                list(row).filter(|&id| id != std::mem::replace(&mut latest, id) && flat_sq(id) <= limit_sq)
            {
                best.offer(view.distance_sq(edges.edges[id as usize].0), edges.owners[id as usize]);
            }
            group.set(row, best);
        }
    }

    #[inline(always)]
    fn search_together<M: Machine, const N: usize>(
        &self,
        machine: M,
        edges: &Edges,
        group: &mut Group<N>,
        rows: RowSet<N>,
        within: f64,
        frontier: &mut Frontier,
    ) -> RowSet<N> {
        self.0.search_together::<M, Self, N>(machine, edges, group, rows, within, frontier)
    }

    #[inline(always)]
    fn search<M: Machine>(
        &self,
        machine: M,
        edges: &Edges,
        point: [f64; 2],
        within: f64,
        survivors: &mut Scratch,
    ) -> Best {
        let view = Viewpoint::new(point);
        let mut screen = ChordScreen { widest: FAR_M, ..ChordScreen::new(view.place.position_m, within) };
        survivors.clear();
        self.0.search_near(
            machine,
            [screen.position; 2],
            screen.limit * screen.limit,
            #[inline(always)]
            |leaf| {
                screen.admit(across_lanes(machine, &edges.leaves()[leaf]), leaf * LANES, survivors);
                screen.limit * screen.limit
            },
        );
        screen.keep_contenders(edges.len, survivors);
        let reach = screen.reach;
        if reach > FAR_M && within > FAR_M {
            let Some(&(_, id)) = survivors.iter().min_by(|a, b| a.0.total_cmp(&b.0)) else {
                return Best::NONE;
            };
            let limit = with_error(within.lesser(reach + curvature_window(reach)));
            return self.search_far(machine, edges, &view, edges.edges[id as usize].0, limit);
        }
        let mut best = Best::NONE;
        for &(_, id) in survivors.iter() {
            best.offer(view.distance_sq(edges.edges[id as usize].0), edges.owners[id as usize]);
        }
        best
    }

    #[inline(always)]
    fn leaves_within<M: Machine>(
        &self,
        machine: M,
        centre: [f64; 2],
        radius: f64,
        mut take: impl FnMut(usize) -> bool,
    ) {
        let (position, limit_sq) = (Place::new(centre).position_m, with_error(radius).powi(2));
        self.0.search_near(machine, [position; 2], limit_sq, |leaf| if take(leaf) { limit_sq } else { 0.0 });
    }

    #[inline(always)]
    fn unit_lengths(lat: f64) -> [f64; 2] {
        let parallel = Parallel::new(lat.clamp(-90.0, 90.0));
        [parallel.radius_m() * DEGREE, parallel.meridian_radius_m() * DEGREE]
    }

    /// The range also ends short of the antimeridian, so that no edge of a list needs wrapping.
    fn flat_range(rows: &Bounds) -> Option<f64> {
        let poleward = rows.low[1].abs().max(rows.high[1].abs());
        let band = (MOST_DISTORTION / ((poleward * DEGREE).tan() + 0.011)).min(0.02);
        let to_seam = (180.0 - rows.low[0].abs().max(rows.high[0].abs())).min(45.0) * DEGREE;
        let radians = (band - (rows.high[1] - rows.low[1]) * DEGREE).min(to_seam * (poleward * DEGREE).cos());
        (poleward < 89.99).then_some(0.85 * radians * LEAST_RADIUS_M)
    }

    /// Every way from a row to its winner stays in a band of latitude. Across `h` radians of it, a
    /// degree of longitude changes length by a share of at most `h tan lat`, and one of latitude by
    /// `0.011 h`. The winner and the least can be misjudged opposite ways, as can their decided
    /// distances, and the 5% covers the squares of these shares.
    fn distortion(rows: &Bounds, reach: f64) -> Distortion {
        let band = 0.5 * (rows.high[1] - rows.low[1]) * DEGREE + 1.05 * with_error(reach) / LEAST_RADIUS_M;
        let poleward = rows.centre()[1].abs() * DEGREE + band;
        let share = band * (poleward.tan() + 0.011) + f64::from(f32::EPSILON);
        Distortion { relative: 2.1 * (share + RELATIVE_ERROR), absolute: with_error(0.0) }
    }
}

impl Globe {
    /// The best block for a far point, given a good edge and a chord that no winner's reaches.
    #[inline(always)]
    fn search_far<M: Machine>(
        &self,
        machine: M,
        edges: &Edges,
        view: &Viewpoint,
        good: Ends,
        limit: f64,
    ) -> Best {
        let mut best = Best::NONE;
        let (position, anchor) =
            (view.place.position_m, Anchor::new(view.point(), good[0], view.distance_sq(good).sqrt()));
        self.0.search(
            machine,
            Route { leaves: None, is_nearest_first: true },
            limit * limit,
            #[inline(always)]
            |_, boxes| {
                anchor.unless_box_loses(machine, boxes, boxes.distance_sq(machine, position, position))
            },
            #[inline(always)]
            |leaf| {
                let chords = Chords::new(across_lanes(machine, &edges.leaves()[leaf]));
                let floors = anchor.unless_edge_loses(&chords, chords.distance_m(position) - chords.bow_m);
                for id in set_lanes(floors.less_bits(machine.splat64(limit))).map(|lane| leaf * LANES + lane)
                {
                    if id < edges.len {
                        best.offer(view.distance_sq(edges.edges[id].0), edges.owners[id]);
                        anchor.improve(best.cost.sqrt());
                    }
                }
                limit * limit
            },
        );
        best
    }
}

#[cfg(test)]
mod tests {
    use geographiclib_rs::{DirectGeodesic, Geodesic};

    use super::*;
    use crate::margins::Random;
    use crate::margins::assert_enough_and_needed;

    /// A place at this geodesic distance, in any direction.
    fn at(random: &mut Random, [lon, lat]: [f64; 2], distance_m: f64) -> [f64; 2] {
        static EARTH: std::sync::LazyLock<Geodesic> = std::sync::LazyLock::new(Geodesic::wgs84);
        let (lat, lon): (f64, f64) = EARTH.direct(lat, lon, random.between(0.0, 360.0), distance_m);
        [lon, lat]
    }

    fn anywhere(random: &mut Random) -> [f64; 2] {
        [random.between(-180.0, 180.0), random.between(-89.9, 89.9)]
    }

    fn chord_m(from: [f64; 3], to: [f64; 2]) -> f64 {
        let chord = difference3(Place::new(to).position_m, from);
        dot3(chord, chord).sqrt()
    }

    #[test]
    fn the_error_covers_both_ranges_of_the_formula() {
        for [low, high] in [[1e2, 3e3], [2e6, 2.6e6]] {
            assert_enough_and_needed(|random| {
                let (point, truth) = (anywhere(random), random.between(low, high));
                let error =
                    (Viewpoint::new(point).distance_sq([at(random, point, truth); 2]).sqrt() - truth).abs();
                let one_term = if high < 1e4 { RELATIVE_ERROR * truth } else { ERROR_M };
                [truth + 2.0 * error <= with_error(truth), error <= one_term / 2.0]
            });
        }
    }

    #[test]
    fn the_window_covers_the_chords_of_equal_geodesics() {
        assert_enough_and_needed(|random| {
            let (point, distance) = (anywhere(random), 10f64.powf(random.between(4.0, 7.29)));
            let [one, other] =
                [(); 2].map(|()| chord_m(Place::new(point).position_m, at(random, point, distance)));
            [curvature_window(one), 0.0].map(|window| other <= with_error(one + window))
        });
    }

    #[test]
    fn the_bow_covers_the_middle_of_an_edge() {
        assert_enough_and_needed(|random| {
            let (a, step) = (anywhere(random).map(|value| 0.97 * value), random.point(2.0));
            let [middle, b] = [0.5, 1.0].map(|share| [a[0] + share * step[0], a[1] + share * step[1]]);
            let (from, to) = (Place::new(a), Place::new(b));
            let stray =
                chord_m([0, 1, 2].map(|axis| (from.position_m[axis] + to.position_m[axis]) / 2.0), middle);
            [bow_m([a, b], from.parallel.cos), 0.0].map(|bow| stray <= with_error(bow))
        });
    }

    /// A square, a row in it, and two places at one distance from the row, within the flat range.
    fn level_pair(random: &mut Random) -> Option<(Bounds, [f64; 2], f64, Ends)> {
        let (centre, half) = (anywhere(random), 10f64.powf(random.between(-4.0, -1.0)));
        let rows = Bounds { low: centre.map(|value| value - half), high: centre.map(|value| value + half) };
        let reach = Globe::flat_range(&rows).filter(|&range| range > 1.0)? * random.between(0.0, 1.0).sqrt();
        let row = centre.map(|value| value + random.between(-half, half));
        Some((rows, row, reach, [(); 2].map(|()| at(random, row, reach))))
    }

    #[test]
    fn the_distortion_covers_a_squares_flat_frame() {
        assert_enough_and_needed(|random| {
            let Some((rows, row, reach, places)) = level_pair(random) else { return [true; 2] };
            let (lengths, Distortion { relative, absolute }) =
                (Globe::unit_lengths(rows.centre()[1]), Globe::distortion(&rows, reach));
            let [one, other] = places
                .map(|place| ((place[0] - row[0]) * lengths[0]).hypot((place[1] - row[1]) * lengths[1]));
            [relative, 0.0].map(|relative| one <= other * (1.0 + relative) + absolute)
        });
    }

    #[test]
    fn the_spread_covers_a_rows_flat_map() {
        assert_enough_and_needed(|random| {
            let Some((_, row, _, places)) = level_pair(random) else { return [true; 2] };
            let [one, other] = places.map(|place| FlatMap::new(row).gap_from(place)).map(|gap| dot(gap, gap));
            [FLAT_SPREAD, 1.0].map(|spread| one <= spread * other)
        });
    }
}
