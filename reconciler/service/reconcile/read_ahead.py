"""Lists the first shards' grants while `plan` is still reading the tables.

PIM takes only a few calls at once, so its lists are the longest wait, and should begin first.
"""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import NamedTuple

from reconciler.core.scopes.arm import ARM
from reconciler.core.scopes.kinds import find_kind
from reconciler.core.state.listing import Listing
from reconciler.service.reconcile.licence import read_listing
from reconciler.service.runtime import Runtime, in_threads
from reconciler.store.shards import ShardState

# Each listing is held in memory until its shard is planned.
_MOST_SHARDS = 24
# Enough to keep PIM's queue full, and few enough that the first shards are whole soon.
_AT_ONCE = 12


class EarlyListing(NamedTuple):
    """A listing that has been asked for, and the shard's state from just before that."""

    last_pass: ShardState
    listing: Future[Listing]

    def wait(self) -> None:
        """Wait until the listing has come or failed."""
        # `futures.wait` would never return for one that the pool's shutdown has cancelled.
        self.listing.exception()


@contextmanager
def reading_ahead(runtime: Runtime) -> Iterator[dict[str, EarlyListing]]:
    """List the first shards in the background during the block, unless threads are not used."""
    if runtime.side_by_side is not in_threads:
        yield {}
        return
    states = runtime.store.shards.all()
    shards = sorted(shard for shard, state in states.items() if _is_plain_to_list(state))
    # Made here, so that all threads share the one and its limit on calls.
    _ = runtime.azure
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        yield {
            shard: EarlyListing(
                states[shard], pool.submit(copy_context().run, read_listing, runtime, shard)
            )
            # Management groups come last: they have the fewest grants to plan after the last reply.
            for shard in reversed(shards[:_MOST_SHARDS])
        }
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _is_plain_to_list(state: ShardState) -> bool:
    """Whether the last pass read the shard from ARM with no trouble. Graph may need a sign-in."""
    return find_kind(state.shard) is ARM and not state.trouble_since and not state.without_pim
