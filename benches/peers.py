"""Python peers for the harness, which starts this script and checks its answers.

    peers.py FOLDER PEER THREADS

FOLDER holds `blocks.wkt`, a geometry to a line. For each line on standard input the script reads
`rows.f64` (every x, then every y), prepares the blocks anew, answers the rows, writes `blocks.i64`
and `distances.f64`, and prints the two times as JSON. A formula's peer also has `weights.f64`, and a
total takes the place of the distances.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import dask.dataframe as dd
import numba
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from pykdtree.kdtree import KDTree
from rtree_geodetic import GeodeticLineStringTree
from scipy.spatial import cKDTree

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Answers = tuple[Integers, Floats]
Query = Callable[[Floats, Floats], Answers]

# Temporaries of this many pairs stay in cache, and still hide the cost of a NumPy call.
BROADCAST_PAIRS = 32_768
TILE_ROWS = 256
PARTITIONS_PER_THREAD = 4
TOTAL_RADIUS = 500.0
# The rows whose pairs within that radius stay in cache.
PAIRED_ROWS = 4_096


class Blocks(NamedTuple):
    """The input in each form that a peer starts from."""

    geometries: NDArray[Any]
    starts: Floats
    ends: Floats
    owners: Integers
    weights: Floats
    threads: int


def read_blocks(path: Path, threads: int) -> Blocks:
    blocks, weighted = (
        blocks_of(shapely.from_wkt(path.read_text().splitlines()), threads),
        path.with_name("weights.f64"),
    )
    return blocks._replace(weights=np.fromfile(weighted)) if weighted.exists() else blocks


def blocks_of(geometries: NDArray[Any], threads: int) -> Blocks:
    parts, part_owners = shapely.get_parts(geometries, return_index=True)
    xy, part = shapely.get_coordinates(parts, return_index=True)
    joined = np.flatnonzero(part[1:] == part[:-1])
    alone = np.flatnonzero(np.bincount(part)[part] == 1)
    start, end = np.r_[joined, alone], np.r_[joined + 1, alone]
    weights = np.ones(len(geometries))
    return Blocks(geometries, xy[start], xy[end], part_owners[part[start]], weights, threads)


def segment_table(blocks: Blocks) -> Floats:
    """Rows of start x, start y, step x, step y, and the inverse of the squared length."""
    steps = blocks.ends - blocks.starts
    length_sq = (steps**2).sum(axis=1)
    inverse = np.divide(1.0, length_sq, out=np.zeros_like(length_sq), where=length_sq > 0)
    return np.ascontiguousarray(np.vstack([blocks.starts.T, steps.T, inverse]))


def distances_sq(x: Floats | float, y: Floats | float, table: Floats) -> Floats:
    start_x, start_y, step_x, step_y, inverse = table
    gap_x, gap_y = x - start_x, y - start_y
    along = np.clip((gap_x * step_x + gap_y * step_y) * inverse, 0.0, 1.0)
    gap_x -= along * step_x
    gap_y -= along * step_y
    squares: Floats = gap_x * gap_x + gap_y * gap_y
    return squares


def pandas_apply(blocks: Blocks) -> Query:
    """A Python call for each row, with the segments vectorised inside it."""
    table = segment_table(blocks)

    def nearest(row: Floats) -> Floats:
        squares = distances_sq(row[0], row[1], table)
        segment = squares.argmin()
        return np.array([blocks.owners[segment], np.sqrt(squares[segment])])

    def query(x: Floats, y: Floats) -> Answers:
        frame: Any = pd.DataFrame({"x": x, "y": y})
        found = frame.apply(nearest, axis=1, raw=True).to_numpy()
        return found[:, 0].astype(np.int64), found[:, 1]

    return query


def numpy_broadcast(blocks: Blocks) -> Query:
    table = segment_table(blocks)
    rows = max(1, BROADCAST_PAIRS // table.shape[1])

    def query(x: Floats, y: Floats) -> Answers:
        segments, least = np.empty(len(x), np.int64), np.empty(len(x))
        for start in range(0, len(x), rows):
            tile = slice(start, start + rows)
            squares = distances_sq(x[tile, None], y[tile, None], table)
            segments[tile] = squares.argmin(axis=1)
            least[tile] = squares[np.arange(len(squares)), segments[tile]]
        return blocks.owners[segments], np.sqrt(least)

    return query


@numba.njit(inline="always")
def pair_sq(gap_x: float, gap_y: float, step_x: float, step_y: float, inverse: float) -> float:
    along = min(max((gap_x * step_x + gap_y * step_y) * inverse, 0.0), 1.0)
    gap_x -= along * step_x
    gap_y -= along * step_y
    return gap_x * gap_x + gap_y * gap_y


def scan_rows(x: Floats, y: Floats, table: Floats, segments: Integers, least: Floats) -> None:
    """The loop as Numba's guide would have it: rows outside, segments inside."""
    for row in range(len(x)):
        best, leader = 1e300, 0
        for at in range(table.shape[1]):
            gap_x, gap_y = x[row] - table[0, at], y[row] - table[1, at]
            square = pair_sq(gap_x, gap_y, table[2, at], table[3, at], table[4, at])
            if square < best:
                best, leader = square, at
        segments[row], least[row] = leader, best


def scan_tiles(x: Floats, y: Floats, table: Floats, segments: Integers, least: Floats) -> None:
    """The loops exchanged over a tile of rows, which lets LLVM vectorise the inner one."""
    for start in range(0, len(x), TILE_ROWS):
        tile_x, tile_y = x[start : start + TILE_ROWS].copy(), y[start : start + TILE_ROWS].copy()
        best, leader = np.full(len(tile_x), 1e300), np.zeros(len(tile_x), np.int64)
        for at in range(table.shape[1]):
            start_x, start_y = table[0, at], table[1, at]
            step_x, step_y, inverse = table[2, at], table[3, at], table[4, at]
            for row in range(len(tile_x)):
                square = pair_sq(tile_x[row] - start_x, tile_y[row] - start_y, step_x, step_y, inverse)
                leader[row] += (at - leader[row]) * (square < best[row])
                best[row] = min(square, best[row])
        segments[start : start + TILE_ROWS], least[start : start + TILE_ROWS] = leader, best


def scan_weighted(x: Floats, y: Floats, table: Floats, segments: Integers, least: Floats) -> None:
    """`scan_rows` by squared distance over squared weight, whose inverse is the table's last row."""
    for row in range(len(x)):
        best, leader = 1e300, 0
        for at in range(table.shape[1]):
            gap_x, gap_y = x[row] - table[0, at], y[row] - table[1, at]
            score = pair_sq(gap_x, gap_y, table[2, at], table[3, at], table[4, at]) * table[5, at]
            if score < best:
                best, leader = score, at
        segments[row], least[row] = leader, best / table[5, leader]


def scan_ellipses(x: Floats, y: Floats, table: Floats, lines: Integers, least: Floats) -> None:
    """Over a table of each line's two ends, and 1.2 times the distance between them."""
    for row in range(len(x)):
        best, leader = 1e300, -1
        for at in range(table.shape[1]):
            detour = np.sqrt((x[row] - table[0, at]) ** 2 + (y[row] - table[1, at]) ** 2)
            detour += np.sqrt((x[row] - table[2, at]) ** 2 + (y[row] - table[3, at]) ** 2)
            if detour < table[4, at] and detour < best:
                best, leader = detour, at
        lines[row], least[row] = leader, best


def jit(scan: Callable[..., None], table: Floats) -> Query:
    """Compiles `scan` now, so that it counts as preparation."""
    column = numba.types.Array(numba.float64, 1, "C", readonly=True)
    signature = (column, column, numba.float64[:, ::1], numba.int64[::1], numba.float64[::1])
    kernel, table = numba.njit(signature, fastmath=True, nogil=True)(scan), np.ascontiguousarray(table)

    def query(x: Floats, y: Floats) -> Answers:
        leaders, least = np.empty(len(x), np.int64), np.empty(len(x))
        kernel(x, y, table, leaders, least)
        return leaders, least

    return query


def compiled(blocks: Blocks, scan: Callable[..., None]) -> Query:
    kernel = jit(scan, np.vstack([segment_table(blocks), blocks.weights[blocks.owners] ** -2.0]))

    def query(x: Floats, y: Floats) -> Answers:
        segments, least = kernel(x, y)
        return blocks.owners[segments], np.sqrt(least)

    return query


def numba_ellipse(blocks: Blocks) -> Query:
    """The scan, and then the true distance to each line that it chose."""
    owners = np.flatnonzero(shapely.get_type_id(blocks.geometries) == shapely.GeometryType.LINESTRING)
    lines = blocks.geometries[owners]
    first, last = (shapely.get_coordinates(shapely.get_point(lines, end)).T for end in (0, -1))
    kernel = jit(scan_ellipses, np.vstack([first, last, 1.2 * np.hypot(*(last - first))]))

    def query(x: Floats, y: Floats) -> Answers:
        chosen, _ = kernel(x, y)
        distance = shapely.distance(lines[chosen], shapely.points(x, y))
        return np.where(chosen < 0, -1, owners[chosen]), distance

    return query


@numba.njit(fastmath=True)
def add_terms(pairs: NDArray[Any], weights: Floats, totals: Floats) -> None:
    for pair in pairs:
        totals[pair.i] += weights[pair.j] * np.exp(-pair.v / TOTAL_RADIUS)


def scipy_total(blocks: Blocks) -> Query:
    """The ball query between two trees, which gives arrays where `query_ball_point` gives lists."""
    tree, weights = cKDTree(blocks.starts, balanced_tree=False), blocks.weights[blocks.owners]

    def query(x: Floats, y: Floats) -> Answers:
        points, totals = np.column_stack([x, y]), np.zeros(len(x))
        for start in range(0, len(x), PAIRED_ROWS):
            rows = cKDTree(points[start : start + PAIRED_ROWS], balanced_tree=False)
            pairs = rows.sparse_distance_matrix(tree, TOTAL_RADIUS, output_type="ndarray")
            add_terms(pairs, weights, totals[start:])
        return np.empty(0, np.int64), totals

    query(np.zeros(1), np.zeros(1))
    return query


def dask_numba(blocks: Blocks) -> Query:
    """Partitions on Dask's threads, which copy nothing since the kernel releases the GIL."""
    scan = compiled(blocks, scan_rows)

    def answer(part: pd.DataFrame) -> pd.DataFrame:
        block, distance = scan(part["x"].to_numpy(), part["y"].to_numpy())
        return pd.DataFrame({"block": block, "distance": distance})

    def query(x: Floats, y: Floats) -> Answers:
        frame = dd.from_pandas(pd.DataFrame({"x": x, "y": y}), PARTITIONS_PER_THREAD * blocks.threads)
        lazy = frame.map_partitions(answer, meta={"block": "int64", "distance": "float64"})
        found = lazy.compute(scheduler="threads", num_workers=blocks.threads)
        return found["block"].to_numpy(), found["distance"].to_numpy()

    return query


def shapely_tree(blocks: Blocks) -> Query:
    """`STRtree.query_nearest`. Lines go in as single segments, which is faster."""
    if (shapely.get_dimensions(blocks.geometries) == 1).all():
        segments = shapely.linestrings(np.stack([blocks.starts, blocks.ends], axis=1))
        tree, owners = shapely.STRtree(segments), blocks.owners
    else:
        tree, owners = shapely.STRtree(blocks.geometries), np.arange(len(blocks.geometries))

    def query(x: Floats, y: Floats) -> Answers:
        (_, items), distance = tree.query_nearest(
            shapely.points(x, y), return_distance=True, all_matches=False
        )
        return owners[items], distance

    return query


def shapely_inside_first(blocks: Blocks) -> Query:
    """Finds the rows inside a polygon on prepared geometries, and the nearest only for the rest."""
    tree, nearest = shapely.STRtree(blocks.geometries), shapely_tree(blocks)
    shapely.prepare(blocks.geometries)

    def query(x: Floats, y: Floats) -> Answers:
        block, distance = np.full(len(x), -1), np.zeros(len(x))
        rows, boxed = tree.query(shapely.points(x, y))
        holds = shapely.intersects_xy(blocks.geometries[boxed], x[rows], y[rows])
        block[rows[holds]] = boxed[holds]
        left = block < 0
        block[left], distance[left] = nearest(x[left], y[left])
        return block, distance

    return query


def k_d_tree(blocks: Blocks, tree: Any) -> Query:
    def query(x: Floats, y: Floats) -> Answers:
        distance, item = tree.query(np.column_stack([x, y]))
        return blocks.owners[item], distance

    return query


def geodetic(lines: list[Any], owners: Integers) -> Query:
    """The rstar_geodetic crate through its author's bindings, which take one point a call."""
    tree = GeodeticLineStringTree(lines)

    def query(x: Floats, y: Floats) -> Answers:
        lon = np.where(np.abs(x) > 180, x - np.copysign(360, x), x)
        found = np.array(list(map(tree.nearest_with_distance, zip(lon.tolist(), y.tolist(), strict=True))))
        return owners[found[:, 0].astype(np.int64)], found[:, 1]

    return query


def in_range(lon_lat: Floats) -> Any:
    """rstar_geodetic refuses the 180.00000000000006 that real files hold."""
    return np.clip(lon_lat, -180, 180).tolist()


def geodetic_lines(blocks: Blocks) -> Query:
    parts, owners = shapely.get_parts(blocks.geometries, return_index=True)
    return geodetic([in_range(shapely.get_coordinates(part)) for part in parts], owners)


def geodetic_segments(blocks: Blocks) -> Query:
    return geodetic(in_range(np.stack([blocks.starts, blocks.ends], axis=1)), blocks.owners)


PEERS: dict[str, Callable[[Blocks], Query]] = {
    "pandas-apply": pandas_apply,
    "numpy": numpy_broadcast,
    "numba": lambda blocks: compiled(blocks, scan_rows),
    "numba-tiled": lambda blocks: compiled(blocks, scan_tiles),
    "numba-ellipse": numba_ellipse,
    "numba-weighted": lambda blocks: compiled(blocks, scan_weighted),
    "scipy-total": scipy_total,
    "dask-numba": dask_numba,
    "shapely": shapely_tree,
    "shapely-inside-first": shapely_inside_first,
    "scipy": lambda blocks: k_d_tree(blocks, cKDTree(blocks.starts, balanced_tree=False)),
    "pykdtree": lambda blocks: k_d_tree(blocks, KDTree(blocks.starts)),
    "rstar_geodetic": geodetic_lines,
    "rstar_geodetic-segments": geodetic_segments,
}


def serve(folder: Path, peer: str, threads: int) -> None:
    blocks = read_blocks(folder / "blocks.wkt", threads)
    for _ in sys.stdin:
        shapely.destroy_prepared(blocks.geometries)
        x, y = np.fromfile(folder / "rows.f64").reshape(2, -1)
        start = time.perf_counter_ns()
        query = PEERS[peer](blocks)
        built = time.perf_counter_ns()
        block, distance = query(x, y)
        answered = time.perf_counter_ns()
        block.astype(np.int64).tofile(folder / "blocks.i64")
        distance.tofile(folder / "distances.f64")
        print(json.dumps({"build_ns": built - start, "query_ns": answered - built}), flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[2] not in PEERS:
        sys.exit(f"{__doc__}\nPeers: {', '.join(PEERS)}. Run them with `nearblock-harness --python`.")
    serve(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
