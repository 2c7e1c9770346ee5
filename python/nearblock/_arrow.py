"""Arrow's tables, batches and streams, in and out."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ._columns import Column, Options, Table
from ._core import Core, of_later_parts
from ._messages import LOGGER, tell
from ._native import Joined, take

# A stream is held back for no more rows than this while too few have a location to check it by.
_MOST_HELD_ROWS = 1 << 20


def join(core: Core, table: Any, options: Options, is_part: bool, first_row: int = 0) -> tuple[Any, Joined]:
    given = Table(table.schema, table.num_rows, lambda nth: Column(table.column(nth)), first_row)
    joined = core.join(given, options, is_part)
    added = pa.table(joined.to_arrow())
    if joined.sources is not None:
        taken = take(table, joined.sources)
        table = (
            pa.table(taken)
            if isinstance(table, pa.Table)
            else pa.RecordBatchReader.from_stream(taken).read_next_batch()
        )
    for field, column in zip(added.schema, added.columns, strict=True):
        table = table.append_column(field, column if isinstance(table, pa.Table) else column.combine_chunks())
    return table, joined


def join_stream(core: Core, stream: Any, options: Options) -> Any:
    """It reads the first rows at once, and the rest as its own batches are asked for."""
    reader, head, rows, counted = pa.RecordBatchReader.from_stream(stream), [], 0, 0
    is_part = False
    for batch in reader:
        head.append(batch)
        rows += len(batch)
        if rows > 2 * counted:
            counted, report = (
                rows,
                join(core, pa.Table.from_batches(head), options | {"no_checks": True}, True)[1].report,
            )
            if is_part := report.has_enough_to_check() or rows > _MOST_HELD_ROWS:
                break
    first, joined = join(core, pa.Table.from_batches(head, reader.schema), options, is_part)
    later, report = of_later_parts(options, joined), joined.report
    LOGGER.info("%s", report)

    def batches() -> Iterator[Any]:
        yield from first.to_batches()
        done = rows
        for batch in reader:
            result, part = join(core, batch, later, is_part=True, first_row=done)
            done += len(batch)
            report.add_rows(part.report)
            yield result
        tell(report)

    return pa.RecordBatchReader.from_batches(first.schema, batches())
