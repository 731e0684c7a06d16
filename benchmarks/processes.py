"""Runs a command and measures the whole of its process, from start to exit."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.figures import number

ROOT = Path(__file__).resolve().parents[1]
COMMAND = str(Path(sys.executable).with_name("pim-reconciler"))

# A child's peak memory starts from its parent's, and this process holds a whole tenant. So a small
# launcher starts the command, and writes down what it used.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
wall = time.perf_counter() - started
with open(sys.argv[1], "w") as report:
    print(wall, used.ru_utime + used.ru_stime, used.ru_maxrss, file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""
_BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024


class Failed(Exception):
    """What was to be measured did not do its job, so its figures would mean nothing."""


class Usage(NamedTuple):
    """What a process used, with times in seconds, and what it printed."""

    wall: float
    cpu: float
    # The peak resident size of the largest single process.
    megabytes: float
    output: str

    def __str__(self) -> str:
        return f"{number(self.wall)} s, {number(self.cpu)} s of CPU, {self.megabytes:.0f} MB"


def plain_environment() -> dict[str, str]:
    """An environment with no real credential, proxy or Python setting in it.

    A Python setting could distort the times, such as one that turns off bytecode files.
    """
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}
    return kept | {"PYTHONPATH": str(ROOT)}


def timed(
    command: Sequence[str], environment: Mapping[str, str] | None = None, exit_code: int = 0
) -> Usage:
    """Run a command and return what it used. Raises `Failed` unless it has this exit code."""
    with tempfile.NamedTemporaryFile("r") as report:
        done = subprocess.run(
            [sys.executable, "-I", "-S", "-c", _LAUNCHER, report.name, *command],
            env=plain_environment() if environment is None else environment,
            cwd=ROOT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode != exit_code:
            said = f"{done.stdout[-2000:]}\n{done.stderr[-2000:]}".strip()
            raise Failed(f"`{' '.join(command)}` ended with {done.returncode}:\n{said}")
        wall, cpu, peak = map(float, report.read().split())
    return Usage(wall=wall, cpu=cpu, megabytes=peak * _BYTES_PER_UNIT / 1e6, output=done.stdout)


def typical(usages: Sequence[Usage]) -> Usage:
    """The median times, and the highest memory."""
    return Usage(
        wall=statistics.median(each.wall for each in usages),
        cpu=statistics.median(each.cpu for each in usages),
        megabytes=max(each.megabytes for each in usages),
        output=usages[-1].output,
    )


def expect(condition: object, otherwise: str) -> None:
    """Raise `Failed` with this text unless the condition holds."""
    if not condition:
        raise Failed(otherwise)
