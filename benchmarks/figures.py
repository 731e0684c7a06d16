"""What a measurement yields, and the table that they all end up in."""

import os
import platform
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

HEADINGS = ("Measurement", "Measured", "Target", "Met")


class Figure(NamedTuple):
    """One line of results: what was measured, the value, its target, and whether that is met."""

    what: str
    measured: str
    target: str = ""
    # None where there is no target to miss.
    holds: bool | None = None
    # Printed and judged like any other, but left out of the docs, where another figure sums it up.
    is_detail: bool = False


def at_most(what: str, value: float, limit: float, unit: str = "", detail: str = "") -> Figure:
    """A figure whose target is an upper limit."""
    target = f"at most {limit:,g} {unit}".strip()
    return Figure(what, _measured(value, unit, detail), target, value <= limit)


def at_least(what: str, value: float, limit: float, unit: str = "", detail: str = "") -> Figure:
    """A figure whose target is a lower limit."""
    target = f"at least {limit:,g} {unit}".strip()
    return Figure(what, _measured(value, unit, detail), target, value >= limit)


def number(value: float) -> str:
    """Format a value with about three significant digits, or more if it is large."""
    if isinstance(value, int) or value >= 100:
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def cells(figure: Figure) -> tuple[str, str, str, str]:
    """A figure's text under each of `HEADINGS`."""
    verdict = {True: "yes", False: "NO", None: ""}[figure.holds]
    return figure.what, figure.measured, figure.target, verdict


def markdown(figures: Iterable[Figure]) -> str:
    """The figures as a Markdown table, without the details."""
    rows = [HEADINGS, *(cells(figure) for figure in figures if not figure.is_detail)]
    heading, *lines = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([heading, "|---" * len(HEADINGS) + "|", *lines])


def hardware() -> str:
    """Describe this machine in one line."""
    processor = platform.processor() or platform.machine()
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = found[1]
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{os.cpu_count()} cores ({processor}), {memory:.0f} GB, {platform.system()}, "
        f"Python {platform.python_version()}"
    )


def is_busy() -> bool:
    """Whether other work takes over a quarter of the processors just now. False except on Linux."""

    def ticks() -> list[int]:
        return [int(each) for each in Path("/proc/stat").read_text().split()[1:9]]

    with suppress(OSError):
        before = ticks()
        time.sleep(1)
        spent = [after - earlier for earlier, after in zip(before, ticks(), strict=True)]
        idle = spent[3] + spent[4]  # The columns idle and iowait.
        return idle < 0.75 * sum(spent)
    return False


def _measured(value: float, unit: str, detail: str) -> str:
    return f"{number(value)} {unit}".strip() + (f" ({detail})" if detail else "")
