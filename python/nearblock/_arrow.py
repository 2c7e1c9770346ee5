"""Arrow's tables, batches and streams, in and out."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from ._columns import Column, Options, Table
from ._core import Core, of_later_parts
from ._messages import LOGGER, tell
from ._native import Joined

# The rows that a stream is checked by; see `no_checks`.
_FIRST_ROWS = 1_000


def join(core: Core, table: Any, options: Options, is_part: bool) -> tuple[Any, Joined]:
    joined = core.join(
        Table(table.schema, table.num_rows, lambda nth: Column(table.column(nth))), options, is_part
    )
    added = pa.table(joined.to_arrow())
    table = table if joined.sources is None else table.take(joined.sources)
    for field, column in zip(added.schema, added.columns, strict=True):
        table = table.append_column(field, column if isinstance(table, pa.Table) else column.combine_chunks())
    return table, joined


def join_stream(core: Core, stream: Any, options: Options) -> Any:
    """It reads the first rows at once, and the rest as its own batches are asked for."""
    reader, head = pa.RecordBatchReader.from_stream(stream), []
    for batch in reader:
        head.append(batch)
        if sum(map(len, head)) >= _FIRST_ROWS:
            break
    first, joined = join(core, pa.Table.from_batches(head, reader.schema), options, is_part=True)
    later, report = of_later_parts(options, joined), joined.report
    LOGGER.info("%s", report)

    def batches() -> Iterator[Any]:
        yield from first.to_batches()
        for batch in reader:
            result, part = join(core, batch, later, is_part=True)
            report.add_rows(part.report)
            yield result
        tell(report)

    return pa.RecordBatchReader.from_batches(first.schema, batches())
