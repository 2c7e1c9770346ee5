"""Dask and Spark. Every partition meets all the blocks, so nothing is shuffled."""

import os
import threading
import weakref
from collections.abc import Iterator
from typing import Any

from ._columns import Options
from ._core import Core, of_later_parts

# This process's indexes by token. The latest is held on to, for engines that send it with every task.
_open: weakref.WeakValueDictionary[str, Core] = weakref.WeakValueDictionary()
_latest: list[Core] = []
_lock = threading.Lock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


class Parcel:
    """Blocks on their way to a worker. A process indexes them when first needed, and only once."""

    def __init__(self, token: str, state: dict[str, Any], core: Core | None = None) -> None:
        self.token, self.state, self.core = token, state, core

    @classmethod
    def of(cls, core: Core) -> "Parcel":
        return cls(core.token, core.to_state(), core)

    def __reduce__(self) -> tuple[type, tuple[str, dict[str, Any]]]:
        return Parcel, (self.token, self.state)

    def __dask_tokenize__(self) -> str:
        return self.token

    def open(self) -> Core:
        with _lock:
            if self.core is None:
                self.core = _open[self.token] = _open.get(self.token) or Core.from_state(self.state)
                _latest[:] = [self.core]
            return self.core


class _Sealed:
    """Holds a value as a broadcast does, and where Dask does not look for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _of_partitions(options: Options, first: Any) -> Options:
    # The engine has a task for each core already.
    return of_later_parts(options, first) | {"threads": options["threads"] or 1}


def _join_partition(frame: Any, parcel: Parcel, options: _Sealed) -> Any:
    from . import _pandas

    return _pandas.join(parcel.open(), frame, options.value, is_part=True)[0]


def join_dask(core: Core, frame: Any, options: Options) -> Any:
    from dask.delayed import delayed

    from . import _pandas

    meta, joined = _pandas.join(core, frame._meta, options, is_part=True)
    parcel = delayed(Parcel.of(core), name=f"nearblock-index-{core.token}", traverse=False)
    later = _Sealed(_of_partitions(options, joined))
    return frame.map_partitions(_join_partition, parcel, later, meta=meta, enforce_metadata=False)


def _for_spark(kind: Any) -> Any:
    """The nearest Arrow type that Spark has."""
    import pyarrow as pa

    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    if pa.types.is_unsigned_integer(kind):
        return pa.int64()
    return pa.string() if kind in (pa.string_view(), pa.large_string(), pa.null()) else kind


def join_spark(core: Core, frame: Any, options: Options) -> Any:
    import pyarrow as pa
    from pyspark.sql.pandas.types import from_arrow_schema
    from pyspark.sql.types import StructType

    from . import _arrow

    empty, joined = _arrow.join(core, frame.limit(0).toArrow(), options, is_part=True)
    own, later = len(frame.columns), _of_partitions(options, joined)
    fields = pa.schema(field.with_type(_for_spark(field.type)) for field in list(empty.schema)[own:])
    added, types = from_arrow_schema(fields, prefer_timestamp_ntz=True), fields.types
    parcel = Parcel.of(core)
    # Spark Connect has no broadcasts, and sends the blocks with the function.
    is_connect = type(frame).__module__.startswith("pyspark.sql.connect")
    carrier = _Sealed(parcel) if is_connect else frame.sparkSession.sparkContext.broadcast(parcel)

    def join_batches(batches: Iterator[Any]) -> Iterator[Any]:
        for batch in batches:
            result = _arrow.join(carrier.value.open(), batch, later, is_part=True)[0]
            cast = [column.cast(to) for column, to in zip(result.columns[own:], types, strict=True)]
            yield pa.RecordBatch.from_arrays(result.columns[:own] + cast, result.schema.names)

    return frame.mapInArrow(join_batches, StructType([*frame.schema, *added]))
