from collections.abc import Callable
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._blocks import Runs
from ._columns import Column, Options, Table, Taken

FORMAT: int
VERSION: str

def text(values: list[Any]) -> object | None: ...
def take(table: object, rows: NDArray[np.int64]) -> Any: ...

class Report:
    def has_enough_to_check(self) -> bool: ...
    def add_rows(self, other: Report) -> None: ...
    def of_unlocated(self) -> str | None: ...

class Joined:
    sources: NDArray[np.int64] | None
    report: Report
    def located_by(self) -> list[tuple[str, str]]: ...
    def to_arrow(self) -> Any: ...
    def outline(self) -> list[tuple[str, int | None]]: ...
    def to_numpy(self, nth: int) -> Taken: ...

class Blocks:
    unusable: int
    kind: str
    unit: str | None
    crs: str | None
    is_planar: bool
    columns: list[str]
    @staticmethod
    def read(path: str | PathLike[str], options: Options, lent: list[str]) -> Blocks: ...
    @staticmethod
    def from_arrow(table: object, options: Options, lent: list[str]) -> Blocks: ...
    @staticmethod
    def from_table(table: Table, options: Options, lent: list[str]) -> Blocks: ...
    @staticmethod
    def from_runs(runs: Runs, options: Options, lent: list[str]) -> Blocks: ...
    @staticmethod
    def from_bytes(stored: bytes, lent: list[str]) -> Blocks: ...
    def to_bytes(self) -> bytes: ...
    def __len__(self) -> int: ...
    def nearest(
        self,
        x: NDArray[np.float64],
        y: NDArray[np.float64],
        columns: Table,
        options: Options,
        lent: Callable[[int], Column],
    ) -> dict[str, Any]: ...
    def join(
        self,
        table: Table,
        options: Options,
        lent: Callable[[int], Column],
        is_part: bool,
        is_logged: bool,
        defers_labels: bool,
    ) -> Joined: ...
