"""Polars, in and out."""

from typing import Any

import polars as pl

from ._columns import Column, Options, Table
from ._core import Core, of_later_parts
from ._native import Joined


def column_of(values: pl.Series) -> Column:
    if values.dtype == pl.Object:
        raise TypeError(f"column `{values.name}` holds Python objects")
    # Polars gives these types to Arrow in a way of its own.
    return Column(values.cast(pl.String) if str(values.dtype) in ("Null", "Int128", "UInt128") else values)


def table_of(frame: pl.DataFrame) -> Table:
    def notes(kind: Any) -> dict[str, str]:
        if not hasattr(kind, "ext_name"):
            return {}
        return {
            "ARROW:extension:name": kind.ext_name(),
            "ARROW:extension:metadata": kind.ext_metadata() or "",
        }

    header = [(name, notes(kind)) for name, kind in frame.schema.items()]
    return Table(header, frame.height, lambda nth: column_of(frame.to_series(nth)))


def join(core: Core, frame: pl.DataFrame, options: Options, is_part: bool) -> tuple[pl.DataFrame, Joined]:
    joined = core.join(table_of(frame), options, is_part)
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
