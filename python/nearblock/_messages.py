"""The core's messages, with the command line's options spelt as keywords."""

import inspect
import logging
import re
import shlex
import warnings
from pathlib import Path
from types import TracebackType

from . import _native

LOGGER = logging.getLogger("nearblock")

_WORD = r"(?:\w|'[^']*'|\\')+"
_FLAGS = "planar|keep-zero|no-checks|all|count"
_OTHERS = "lon|lat|x|y|location|points-crs|blocks-crs|layer|within|total|keep|prefix|threads"
# Names from the data are in backquotes, and pass as they are.
_OPTION = re.compile(
    rf"`[^`]*`|say --(lon|x) ({_WORD}) --(lat|y) ({_WORD})"
    rf"|(?<![^\s])--?({_FLAGS}|{_OTHERS}|k(?=,))(?![\w-])(?: (EPSG:\d+))?"
)


class UnusableRowsWarning(UserWarning):
    """Some rows of a join had no usable location, and are unmatched."""


def _as_keyword(found: re.Match[str]) -> str:
    first, first_value, second, second_value, option, code = found.groups()
    if first:
        return f"say {first}={shlex.split(first_value)[0]!r}, {second}={shlex.split(second_value)[0]!r}"
    if not option:
        return found[0]
    value = repr(code) if code else "True" if re.fullmatch(_FLAGS, option) else ""
    return f"{option.removeprefix('blocks-').replace('-', '_')}={value}"


def _respelt(message: str) -> str:
    # The later lines of a mistake in a formula show the formula.
    first, *rest = message.split("\n")
    return "\n".join([_OPTION.sub(_as_keyword, first), *rest])


class InKeywords:
    """Respells a `ValueError` that passes through it."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if type(error) is ValueError:
            error.args = (_respelt(str(error)),)


def tell(report: _native.Report) -> None:
    """Warns of rows with no usable location, as from the first caller outside this package."""
    if message := report.of_unlocated():
        frame, level = inspect.currentframe(), 1
        while frame and Path(frame.f_code.co_filename).parent == Path(__file__).parent:
            frame, level = frame.f_back, level + 1
        warnings.warn(_respelt(message), UnusableRowsWarning, stacklevel=level)
