"""A large tenant whose first passes are made in memory, since Azurite is too slow for them."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from benchmarks.copied import copied
from benchmarks.deployment import Deployment
from benchmarks.processes import expect
from benchmarks.sample_tenant import SampleTenant
from reconciler.core.iteration import in_turn
from reconciler.operations.run import run_all
from reconciler.service.index import update_index
from reconciler.service.runtime import Runtime
from reconciler.settings import Settings
from reconciler.store.backend import Backend
from reconciler.store.backend.memory import in_memory


def _first_run(sample: SampleTenant, backend: Backend) -> list[str]:
    """Let the product take over the grants, check them, and return each row's state."""
    tenant = sample.tenant
    settings, revision = Settings.read(tenant.environment), tenant.revision
    runtime = Runtime(
        settings, tenant.session(), tenant.credential(), backend, side_by_side=in_turn
    )
    found = run_all(runtime)
    expect(tenant.revision == revision, "The first run changed the tenant.")
    in_line = {row.id for row in found.statuses if row.status.state == "ok"}
    expect(len(in_line) >= len(sample.assignments), "Not every row is ok.")
    update_index(runtime, runtime.store.snapshots.tick_state(), runtime.store.shards.all())
    return [row.status.state for row in found.statuses]


@contextmanager
def settled(
    sample: SampleTenant, edit: Callable[[Backend], None] | None = None
) -> Iterator[Deployment]:
    """Serve a sample tenant, and its storage after the first passes, until the block ends.

    `edit` changes the tables before those passes. Rows that it adds need not be ok.
    """
    # Searching a big tenant for garbage would slow the set-up, and stall the calls that are timed.
    gc.disable()
    try:
        backend = in_memory(sample.tenant.clock)
        sample.declare(backend)
        if edit:
            edit(backend)
        states = _first_run(sample, backend)
        is_all_ok = states == ["ok"] * (len(sample.assignments) + 1)
        expect(edit or is_all_ok, "Not every row is ok.")
        with copied(sample, backend) as deployment:
            yield deployment
    finally:
        gc.enable()
