"""Runs one seed, in memory or on Azurite over HTTPS, and says how it went."""

import logging
import tempfile
import time
import traceback
from collections import Counter
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from reconciler.cloud.session import new_session
from reconciler.sandbox import serve
from reconciler.settings import Settings
from reconciler.store.backend.azure import in_azure
from tests.simulation.entra.run import EntraReviewRun, EntraRun
from tests.simulation.review_run import ReviewRun, has_reviews
from tests.simulation.rows import GrantRow
from tests.simulation.run import Run
from tests.simulation.trace import BrokenPromise, OracleError

# Each of these once found a fault in Azure's roles. A change to the product or the simulation
# alters what a seed does, so the fault itself has a test of its own in tests/service.
FINDERS = (19, 87, 188, 205, 307, 380, 402, 418, 464, 1213)
# A run makes thousands of storage calls, and Azurite takes milliseconds over each.
_EPISODES_ON_AZURITE = 2
# By whether the seed has Entra, and whether it has reviews.
_RUNS = {
    (False, False): Run,
    (False, True): ReviewRun,
    (True, False): EntraRun,
    (True, True): EntraReviewRun,
}


class Outcome(NamedTuple):
    seed: int
    # What went wrong, if anything, and the Promise that it breaks; 0 for an uncaught exception.
    failure: str
    promise: int
    replay: str
    counts: Counter
    seconds: float
    fingerprint: str
    trace: list[str]

    def report(self, last_lines=60):
        story = "\n".join(self.trace[-last_lines:])
        return f"{story}\n\nSeed {self.seed}: {self.failure}\nReplay it: {self.replay}"


def has_entra(seed):
    return seed % 3 == 2 and seed not in FINDERS


def run_seed(seed, storage_connection=None, *, keep_trace=False):
    started = time.process_time()
    kind = _RUNS[has_entra(seed), has_reviews(seed)]
    run = kind(seed, _EPISODES_ON_AZURITE) if storage_connection else kind(seed)
    failure, promise = "", 0
    try:
        with _without_logs():
            _play_on_azurite(run, storage_connection) if storage_connection else run.play()
    except BrokenPromise as broken:
        promise = broken.promise
        failure = f"Promise {promise} is broken. {run.trace.plain(broken.what)}"
    except (Exception, OracleError):
        failure = f"An exception was not caught.\n{traceback.format_exc()}"
    if failure or keep_trace:
        run.describe()
    replay = f"python3 dev.py simulate --seed {seed}" + " --azurite" * bool(storage_connection)
    lines = run.trace.lines() if failure or keep_trace else []
    seconds, counts = time.process_time() - started, run.trace.counts
    return Outcome(seed, failure, promise, replay, counts, seconds, run.trace.fingerprint(), lines)


def _play_on_azurite(run, connection):
    def add_a_plain_row():
        """So that even a run as short as this makes a grant."""
        run.tables.add(GrantRow(run.estate.prod, "Reader", run.estate.add_user("newcomer")))

    run.later(timedelta(), "admin", add_a_plain_row)
    with tempfile.TemporaryDirectory() as folder, serve(run.tenant, Path(folder)) as server:
        settings = Settings.read({"RECONCILER_STORAGE": connection})
        with new_session(str(server.ca_file)) as session:
            backend = in_azure(settings, run.tenant.credential, session)
            run.play(backend, server.environment, session)


@contextmanager
def _without_logs():
    logging.disable(logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
