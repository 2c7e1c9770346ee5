"""Spark DataFrames."""

import inspect
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from . import _arrow
from ._columns import Options
from ._core import Core
from ._parcel import Parcel, Sealed, of_partitions


def _for_spark(kind: Any) -> Any:
    """The nearest Arrow type that Spark has."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    if pa.types.is_unsigned_integer(kind):
        return pa.int64()
    return pa.string() if kind in (pa.string_view(), pa.large_string(), pa.null()) else kind


def join(core: Core, frame: Any, options: Options) -> Any:
    # Later releases of Spark need a zone for timestamps, which earlier ones do not take.
    zone: Options = {"timezone": "UTC"} if "timezone" in inspect.signature(to_arrow_schema).parameters else {}
    empty, joined = _arrow.join(
        core, to_arrow_schema(frame.schema, **zone).empty_table(), options, is_part=True
    )
    own, later = len(frame.columns), of_partitions(options, joined)
    fields = pa.schema(field.with_type(_for_spark(field.type)) for field in list(empty.schema)[own:])
    added, types = from_arrow_schema(fields, prefer_timestamp_ntz=True), fields.types
    parcel = Parcel.of(core)
    # Spark Connect has no broadcasts, and sends the blocks with the function.
    is_connect = type(frame).__module__.startswith("pyspark.sql.connect")
    carrier = Sealed(parcel) if is_connect else frame.sparkSession.sparkContext.broadcast(parcel)

    def join_batches(batches: Iterator[Any]) -> Iterator[Any]:
        for batch in batches:
            result = _arrow.join(carrier.value.open(), batch, later, is_part=True)[0]
            cast = [column.cast(to) for column, to in zip(result.columns[own:], types, strict=True)]
            yield pa.RecordBatch.from_arrays(result.columns[:own] + cast, result.schema.names)

    return frame.mapInArrow(join_batches, StructType([*frame.schema, *added]))
