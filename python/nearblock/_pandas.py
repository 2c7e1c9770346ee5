"""pandas and GeoPandas, in and out."""

import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ._blocks import crs_text
from ._columns import Column, Options, Table, Taken, by_pyarrow, is_a, is_pandas_column, numpy_column
from ._core import Core
from ._native import Joined, text

_MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


def column_of(values: Any) -> Column:
    array = getattr(values, "array", values)
    if isinstance(array, pd.Categorical):
        return Column(np.ascontiguousarray(array.codes), array.codes < 0, labels=column_of(array.categories))
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return Column(array.__arrow_array__())
    if isinstance(array, _MASKED):
        return numpy_column(array.to_numpy(array.dtype.numpy_dtype, na_value=0), array.isna())  # type: ignore[union-attr]
    if array.dtype.name == "geometry":
        return _of_geometry(np.asarray(array))
    if not isinstance(pd.Series(array, copy=False).dtype, np.dtype | pd.StringDtype | pd.SparseDtype):
        return by_pyarrow(array, None)
    plain = np.asarray(array)
    return numpy_column(plain, pd.isna(plain) if plain.dtype == object else None)


def _of_geometry(geometries: Any) -> Column:
    import shapely

    # One pass over the objects, where `get_x` and `get_y` would take two. A point's box has no size.
    boxes = shapely.bounds(geometries)
    if ((boxes[:, 0] < boxes[:, 2]) | (boxes[:, 1] < boxes[:, 3])).any():
        return Column(text(shapely.to_wkb(geometries).tolist()))
    return Column(boxes, arrow_type="FixedSizeList(4 x Float64, field: 'xyzm')")


def table_of(frame: pd.DataFrame, location: object) -> Table:
    header: list[tuple[str, dict[str, str]]] = [(str(name), {}) for name in frame.columns]
    geometries = [nth for nth, dtype in enumerate(frame.dtypes) if dtype.name == "geometry"]
    chosen = (location, getattr(frame, "active_geometry_name", None) if "geopandas" in sys.modules else None)
    named = (nth for name in chosen for nth in geometries if frame.columns[nth] == name)
    if (nth := next(named, geometries[0] if geometries else None)) is not None:
        array: Any = frame.iloc[:, nth].array
        about = json.dumps({"crs": crs_text(array.crs, "crs")})
        header[nth][1].update({"ARROW:extension:name": "geoarrow.point", "ARROW:extension:metadata": about})
    return Table(header, len(frame), lambda position: column_of(frame.iloc[:, position]))


def join(core: Core, frame: pd.DataFrame, options: Options, is_part: bool) -> tuple[pd.DataFrame, Joined]:
    joined = core.join(table_of(frame, options["location"]), options, is_part, defers_labels=True)
    frame = frame if joined.sources is None else frame.take(joined.sources)
    added: dict[str, Any] = {}
    positions = None
    for nth, (name, source) in enumerate(joined.outline()):
        if source is None:
            added[name] = _to_pandas(joined.to_numpy(nth))
            continue
        if positions is None:
            positions = next(iter(added.values())).to_numpy(np.intp, na_value=-1)
        key = (source, bool(options["compact"]))
        if key not in core.kept:
            core.kept[key] = _kept(core.lent_at(source), partial(joined.to_numpy, nth), key[1])
        added[name] = core.kept[key].take(positions, allow_fill=True)
    frame = frame.assign()
    for name, values in added.items():
        frame[name] = pd.Series(values, frame.index, copy=False)
    return frame, joined


def _kept(original: Any, convert: Callable[[], Taken], is_compact: bool) -> Any:
    """Each block's value, in a type that can be missing whether or not a row is unmatched."""
    if is_pandas_column(original):
        array: Any = getattr(original, "array", original)
        dtype = pd.Series(array, copy=False).dtype
        needs_mask = isinstance(dtype, np.dtype) and dtype.kind in "iub"
        is_narrowed = is_compact and dtype.kind in "iu"
        if not (needs_mask or is_narrowed or pd.api.types.infer_dtype(array) == "string"):
            return array
    elif is_a(original, "polars", "Series") and str(original.dtype) == "Object":
        return pd.Series(original.to_list(), dtype=object).array
    elif isinstance(original, list | tuple) or getattr(original, "dtype", None) == np.dtype(object):
        return _kept(
            pd.Series(pd.array(pd.Series(original, dtype=object).to_numpy())),
            convert,
            is_compact,
        )
    values = _to_pandas(convert())
    if isinstance(values, pd.Categorical):
        return values.reorder_categories(values.categories.sort_values())
    return pd.Series(values).array


def _to_pandas(taken: Taken) -> Any:
    values, missing, labels = taken
    if not isinstance(values, np.ndarray):
        import pyarrow

        return pyarrow.array(values).to_pandas().array
    if labels is not None:
        return pd.Categorical.from_codes(
            values if missing is None else np.where(missing, -1, values), pd.Index(labels)
        )
    if values.dtype.kind in "iub":
        masked = pd.arrays.BooleanArray if values.dtype.kind == "b" else pd.arrays.IntegerArray
        return masked(values, np.zeros(len(values), bool) if missing is None else missing)
    if missing is not None:
        values[missing] = None if values.dtype.kind == "M" else np.nan
    return values
