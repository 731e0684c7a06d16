"""The calls to storage that a quiet service makes, from which its running cost is estimated."""

import statistics
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import requests

from benchmarks.figures import Figure, number
from benchmarks.processes import expect
from benchmarks.sample_tenant import MIXED, build
from reconciler.demo.stage import MINUTE, Stage
from reconciler.sandbox import SimClock, Tenant, azurite
from reconciler.settings import Settings
from reconciler.store import names
from reconciler.store.backend.azure import in_azure

_SETTLING_MINUTES, _COUNTED_MINUTES = 30, 120


class Minute(NamedTuple):
    """What the service did in one minute."""

    passes: int
    calls: int
    blob_writes: int


def measure(scale: float) -> Iterator[Figure]:
    tenant = Tenant(SimClock(datetime(2027, 1, 4, 9, tzinfo=UTC)))
    sample = build(tenant, max(2, round(10 * scale)), 40, MIXED)
    sent: list[requests.PreparedRequest] = []
    session = requests.Session()
    session.hooks["response"].append(lambda response, **_: sent.append(response.request))
    with azurite.start(announce=lambda text: print(text, file=sys.stderr)) as storage:
        environment = {"RECONCILER_STORAGE": storage.connection_string()}
        settings = Settings.read({**tenant.environment, **environment})
        # The stage, which plays the host, keeps connections of its own that are not counted.
        stage = Stage(tenant, in_azure(settings, tenant.credential), environment)
        stage.runtime.backend = in_azure(settings, tenant.credential, session)
        sample.declare(stage.backend)
        revision = tenant.revision
        played = [_play(stage, sent) for _ in range(_SETTLING_MINUTES + _COUNTED_MINUTES)]
    expect(tenant.revision == revision, "The service changed the tenant.")
    minutes = played[_SETTLING_MINUTES:]
    passes = sum(minute.passes for minute in minutes)
    expect(passes, "No sweep was made.")
    idle = [minute for minute in minutes if not minute.passes]
    calls = statistics.median_low(minute.calls for minute in idle)
    blob_writes = statistics.median_low(minute.blob_writes for minute in idle)
    yield Figure("A minute with no pass", f"{calls} calls, {blob_writes} blob writes")
    # All the rest counts against the passes, such as the tick's work after one.
    more_calls = sum(minute.calls - calls for minute in minutes) / passes
    more_writes = sum(minute.blob_writes - blob_writes for minute in minutes) / passes
    yield Figure("Each pass adds", f"{number(more_calls)} calls, {number(more_writes)} blob writes")


def _play(stage: Stage, sent: list[requests.PreparedRequest]) -> Minute:
    """Run one minute's triggers, and count their calls."""
    sent.clear()
    stage.tick()
    passes = stage.backend.queues.count(names.QUEUE)
    stage.work()
    stage.notify()
    stage.clock.advance(MINUTE)
    # Only blobs and their leases are written with these headers.
    blob_writes = sum(
        "x-ms-blob-type" in request.headers or "x-ms-lease-action" in request.headers
        for request in sent
    )
    return Minute(passes, len(sent), blob_writes)
