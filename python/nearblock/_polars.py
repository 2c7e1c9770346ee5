"""Polars, in and out."""

import polars as pl

from ._columns import Column, Options, Table
from ._core import Core, of_later_parts
from ._native import Joined


def join(core: Core, frame: pl.DataFrame, options: Options, is_part: bool) -> tuple[pl.DataFrame, Joined]:
    joined = core.join(
        Table(frame.schema, frame.height, lambda nth: Column(frame.to_series(nth))), options, is_part
    )
    frame = frame if joined.sources is None else frame[joined.sources]
    return frame.hstack(pl.DataFrame(joined.to_arrow())), joined


def join_lazy(core: Core, frame: pl.LazyFrame, options: Options) -> pl.LazyFrame:
    empty, joined = join(core, pl.DataFrame(schema=frame.collect_schema()), options, is_part=True)
    later = of_later_parts(options, joined)
    return frame.map_batches(
        lambda part: join(core, part, later, is_part=True)[0],
        schema=empty.schema,
        streamable=True,
        predicate_pushdown=False,
        projection_pushdown=False,
        slice_pushdown=False,
    )
