"""The seeds that CI runs. `python3 dev.py simulate --seeds N` runs more."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.simulation.faults import KINDS
from tests.simulation.run import DAYS
from tests.simulation.seeds import FINDERS, run_seed

ROOT = Path(__file__).resolve().parents[2]
SEEDS = sorted({*range(301, 311), *FINDERS})
ON_AZURITE = (1, 2)


def passing(seed):
    outcome = run_seed(seed)
    if outcome.failure:
        pytest.fail(outcome.report(), pytrace=False)
    assert outcome.counts["run", "days"] >= DAYS
    return outcome


@pytest.mark.parametrize("seed", SEEDS)
def test_the_promises_hold(seed):
    passing(seed)


@pytest.mark.parametrize("seed", ON_AZURITE)
def test_the_promises_hold_on_azurite_over_https(seed, storage_connection):
    outcome = run_seed(seed, storage_connection)
    if outcome.failure:
        pytest.fail(outcome.report(), pytrace=False)
    assert outcome.counts["write", "grant"] > 0


def test_the_promises_hold_until_every_kind_of_fault_has_fired():
    unseen = {("fault", kind) for kind in KINDS} | {("graph", "429"), ("graph", "stale read")}
    for seed in range(1, 300):
        unseen -= passing(seed).counts.keys()
        if not unseen:
            break
    assert not unseen


def test_a_seed_replays_the_same_in_any_process():
    def replay(hash_seed):
        command = [sys.executable, "-m", "tests.simulation", "--seed", "5"]
        environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
        return subprocess.check_output(command, cwd=ROOT, env=environment, text=True)

    here = run_seed(5, keep_trace=True)
    for printed in map(replay, ("1", "2")):
        assert printed.splitlines()[:-1] == here.trace
        assert here.fingerprint in printed


def test_the_command_runs_seeds_in_other_processes():
    command = [sys.executable, "-m", "tests.simulation", "--seeds", "1", "--jobs", "1"]
    assert "1 seeds passed and 0 failed" in subprocess.check_output(command, cwd=ROOT, text=True)
