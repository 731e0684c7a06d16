"""A sample tenant over HTTPS and its tables in Azurite, for measuring the product's processes."""

import gc
import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from benchmarks.processes import COMMAND, Usage, expect, plain_environment, timed
from benchmarks.sample_tenant import SampleTenant
from reconciler.sandbox import Switches, Tenant, azurite, serve
from reconciler.service.runtime import Runtime
from reconciler.service.tick.run_tick import tick
from reconciler.settings import Settings
from reconciler.store import Store
from reconciler.store.backend import Backend
from reconciler.store.backend.azure import in_azure
from reconciler.store.backend.memory import in_memory


def live_tenant() -> Tenant:
    """A tenant that keeps real time, as the measured processes do, and enforces ARM's limits."""
    return Tenant(lambda: datetime.now(UTC), Switches(throttle="retry_after"))


class PassCost(NamedTuple):
    """What one pass over a shard used."""

    cpu: float
    # To ARM and storage together.
    calls: float
    bytes_read: float


@dataclass
class Deployment:
    """A served tenant and its storage, with ways to run the product against them."""

    sample: SampleTenant
    backend: Backend
    environment: dict[str, str]

    def command(self, *arguments: str, exit_code: int = 0) -> Usage:
        """Run and measure `pim-reconciler` with these arguments."""
        return timed([COMMAND, *arguments], self.environment, exit_code)

    def worker(self, *arguments: str) -> Usage:
        """Run and measure `benchmarks.worker` with these arguments."""
        return timed([sys.executable, "-m", "benchmarks.worker", *arguments], self.environment)

    def quiet_passes(self) -> list[PassCost]:
        """Measure several passes with nothing to do, over the first subscription, in one worker."""
        lines = self.worker("pass", self.sample.subscriptions[0]).output.splitlines()
        return [PassCost(**json.loads(line)) for line in lines]

    def first_tick(self) -> None:
        """Run the first tick in this process, and keep its audit rows out of Azurite.

        They share one partition, and Azurite searches all of it for each row that it adds.
        """
        tenant = self.sample.tenant
        settings = Settings.read(tenant.environment)
        runtime = Runtime(settings, tenant.session(), tenant.credential(), self.backend)
        elsewhere = Store(in_memory(tenant.clock), tenant.clock)
        elsewhere.set_up()
        runtime.store.audit = elsewhere.audit
        tick(runtime, wake=False)

    def first_run(self) -> None:
        """Let the product take over the grants, and check that each is as its row says."""
        revision = self.sample.tenant.revision
        self.command("run")
        expect(self.sample.tenant.revision == revision, "The first run changed the tenant.")
        states = [row["state"] for row in json.loads(self.command("status", "--json").output)]
        expect(states == ["ok"] * (len(self.sample.assignments) + 1), "Not every row is ok.")


@contextmanager
def deployed(sample: SampleTenant, latency: float = 0) -> Iterator[Deployment]:
    """Serve a sample tenant, and write its rows to a new Azurite, until the block ends."""
    with (
        tempfile.TemporaryDirectory() as folder,
        azurite.start(announce=lambda text: print(text, file=sys.stderr)) as storage,
        serve(sample.tenant, Path(folder), latency) as server,
    ):
        environment = plain_environment() | server.environment
        environment["RECONCILER_STORAGE"] = storage.connection_string()
        backend = in_azure(Settings.read(environment), sample.tenant.credential)
        sample.declare(backend)
        # Searching a big tenant for garbage would stall the calls that are being timed.
        gc.freeze()
        try:
            yield Deployment(sample, backend, environment)
        finally:
            gc.unfreeze()
