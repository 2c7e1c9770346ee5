"""Dask DataFrames."""

from typing import Any

from dask.delayed import delayed

from . import _pandas
from ._columns import Options
from ._core import Core
from ._parcel import Parcel, Sealed, of_partitions


def _join_partition(frame: Any, parcel: Parcel, options: Sealed) -> Any:
    return _pandas.join(parcel.open(), frame, options.value, is_part=True)[0]


def join(core: Core, frame: Any, options: Options) -> Any:
    meta, joined = _pandas.join(core, frame._meta, options, is_part=True)
    parcel = delayed(Parcel.of(core), name=f"nearblock-index-{core.token}", traverse=False)
    later = Sealed(of_partitions(options, joined))
    return frame.map_partitions(_join_partition, parcel, later, meta=meta, enforce_metadata=False)
