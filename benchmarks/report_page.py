"""The report at 10,000 and 100,000 grants: `python -m benchmarks.report_page`.

Times are medians of three. In Chromium they run until the frame after the change has been drawn.
"""

import random
import statistics
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

from selenium.webdriver.chrome.webdriver import WebDriver

from benchmarks.chromium import chromium
from benchmarks.figures import Figure, at_most, markdown, number
from benchmarks.processes import expect
from reconciler.core.ids import Key, RowId
from reconciler.core.reasons import Reason, Status, explained
from reconciler.core.status.view import Entry, RowStatus, View
from reconciler.core.text import when
from reconciler.report import render_page

NOW = datetime(2027, 3, 3, 9, tzinfo=UTC)
_PER_SHARD = 100
_WAIT_UNTIL_DRAWN = (
    "requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));"
)
_TYPE_QUERY = "const box = document.querySelector('#search'); box.value = {!r}; " + (
    "box.dispatchEvent(new Event('input', {{bubbles: true}}));"
)


class Costs(NamedTuple):
    """What a report of one size costs to write and to use. Each name ends in its unit."""

    write_s: float
    write_mb: float
    file_mb: float
    open_s: float
    filter_ms: float
    sort_ms: float
    heap_mb: float


def views_of(count: int) -> list[View]:
    """Made-up views that hold this many grants.

    Every grant has its own principal, row, times and justification, so little can be shared.
    """
    rng = random.Random(1)

    def guid() -> str:
        return str(UUID(int=rng.getrandbits(128)))

    roles = {guid(): f"Role {n}" for n in range(40)}
    views = []
    for first in range(0, count, _PER_SHARD):
        shard = f"/subscriptions/{guid()}"
        names = {shard: f"Subscription {first // _PER_SHARD}", **roles}
        entries = []
        for n in range(first, min(first + _PER_SHARD, count)):
            scope = f"{shard}/resourceGroups/rg-{n % 20}"
            key = Key(
                "active" if n % 2 else "eligible", scope.lower(), rng.choice([*roles]), guid()
            )
            names[key.principal] = f"Team {rng.randrange(count)} operators"
            entries.append(_entry(n, key, scope, NOW - timedelta(days=40) * rng.random()))
        rows = tuple(RowStatus(e.rows[0], "", e.status) for e in entries)
        views.append(View(shard, entries=tuple(entries), statuses=rows, names=names))
    return views


def _entry(n: int, key: Key, scope: str, requested: datetime) -> Entry:
    ends = requested + timedelta(days=365)
    fine = Status(Reason.IN_SYNC, f"Granted until {when(ends)}.", ends)
    return Entry(
        key,
        scope,
        fine if n % 20 else explained(Reason.POLICY_REFUSED, ends=ends),
        rows=(RowId("Assignments", f"team-{n % 50}", f"grant-{n}"),),
        live=True,
        enforced=True,
        privileged=n % 25 == 0,
        last_request=requested,
        next_write=requested + timedelta(days=40),
        justification=f"Runs service {n} for its team",
    )


def _costs(driver: WebDriver, count: int, path: Path) -> Costs:
    """Write a report of `count` grants to `path`, and measure it in the browser."""
    views = views_of(count)
    writings = []
    for _ in range(3):
        started = time.process_time()
        size = path.write_bytes(render_page(views, NOW).encode())
        writings.append(time.process_time() - started)
    tracemalloc.start()
    render_page(views, NOW)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    def timed(script: str, start: str = "performance.now()") -> float:
        prefix = f"const done = arguments[0], start = {start};"
        return float(driver.execute_async_script(f"{prefix} {script} {_WAIT_UNTIL_DRAWN}"))

    def shown() -> str:
        return driver.find_element("id", "count").text

    openings, searches, sorts = [], [], []
    for _ in range(3):
        driver.get("about:blank")
        driver.get(path.as_uri())
        openings.append(timed("", start="0") / 1000)
        expect(shown() == f"{count:,} grants", f"The page says {shown()!r}.")
        timed("document.querySelector('#grants').scrollIntoView();")
        queries = ("t", "team", "team 7 role", "no such thing", f"grant-{count - 1}")
        searches.append(max(timed(_TYPE_QUERY.format(query)) for query in queries))
        expect(shown().startswith("1 of"), f"The search gave {shown()!r}.")
        timed(_TYPE_QUERY.format(""))
        sorts.append(
            max(timed(f"document.querySelectorAll('th')[{n}].click();") for n in (2, 4, 0))
        )
    driver.execute_cdp_cmd("HeapProfiler.collectGarbage", {})
    heap = driver.execute_cdp_cmd("Runtime.getHeapUsage", {})["usedSize"]
    return Costs(
        write_s=statistics.median(writings),
        write_mb=peak / 1e6,
        file_mb=size / 1e6,
        open_s=statistics.median(openings),
        filter_ms=statistics.median(searches),
        sort_ms=statistics.median(sorts),
        heap_mb=heap / 1e6,
    )


def measure(scale: float) -> Iterator[Figure]:
    few, many = round(10_000 * scale), round(100_000 * scale)
    with tempfile.TemporaryDirectory() as folder, chromium() as driver:
        small, large = (_costs(driver, n, Path(folder, f"{n}.html")) for n in (few, many))
    what = f"Report of {few:,} grants"
    yield at_most(f"{what}: open in Chromium", small.open_s, 2, "s")
    yield at_most(f"{what}: slowest of five searches", small.filter_ms, 100, "ms")
    yield at_most(f"{what}: slowest of three sorts", small.sort_ms, 100, "ms")
    yield Figure(f"{what}: write", _describe_writing(small))
    yield Figure(
        f"Report of {many:,} grants: open, search, sort",
        f"{number(large.open_s)} s, {number(large.filter_ms)} ms, {number(large.sort_ms)} ms",
    )
    yield Figure(f"Report of {many:,} grants: write", _describe_writing(large))
    growth = {name: b / a for name, a, b in zip(Costs._fields, small, large, strict=True)}
    times = max(ratio for name, ratio in growth.items() if not name.endswith("_mb"))
    sizes = max(ratio for name, ratio in growth.items() if name.endswith("_mb"))
    yield at_most("Report, ten times the grants: most growth in any time", times, 15, "times")
    yield at_most("Report, ten times the grants: most growth in memory or size", sizes, 12, "times")


def _describe_writing(costs: Costs) -> str:
    return (
        f"{number(costs.write_s)} s of CPU, {costs.write_mb:.0f} MB allocated; "
        f"file {number(costs.file_mb)} MB, {costs.heap_mb:.0f} MB of script heap when open"
    )


if __name__ == "__main__":
    print(markdown(measure(1)))
