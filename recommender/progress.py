"""Progress reporting for long commands. Short ones print nothing."""

from io import TextIOBase
from typing import NoReturn

from django.core.management.base import OutputWrapper
from tqdm import tqdm

type ProgressBar = tqdm[NoReturn]

LOG_INTERVAL_SECONDS = 10.0


def create_progress_bar(
    output: OutputWrapper, description: str, total: int | None, unit: str
) -> ProgressBar:
    """Return a tqdm bar, which writes whole lines if `output` is a pipe or a file."""
    if output.isatty():
        return tqdm(desc=description, total=total, unit=f" {unit}", delay=1, leave=False)
    total_text = "" if total is None else f" of {total:,}"
    return tqdm(
        file=_LineWriter(output),
        bar_format=f"{description}: {{n:,}}{total_text} {unit}.",
        delay=LOG_INTERVAL_SECONDS,
        mininterval=LOG_INTERVAL_SECONDS,
        miniters=1,
        leave=False,
    )


def write_line(output: OutputWrapper, line: str) -> None:
    """Write and flush `line`, as a pipe or a file would buffer it until the command exits."""
    output.write(line)
    output.flush()


class _LineWriter(TextIOBase):
    """Converts each redraw of a bar to one line."""

    def __init__(self, output: OutputWrapper) -> None:
        self.output = output

    def write(self, text: str) -> int:
        if line := text.strip():
            write_line(self.output, line)
        return len(text)
