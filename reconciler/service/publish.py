"""Publishes a shard's view: stores it, writes the status tables and asks for alerts."""

from contextlib import suppress

from msgspec import structs

from reconciler.core.ids import RowId
from reconciler.core.status.view import View
from reconciler.service.alerts import enqueue
from reconciler.service.runtime import Runtime
from reconciler.store.backend import Lease
from reconciler.store.codec import NewerFormat
from reconciler.store.documents import Stored


def publish(
    runtime: Runtime, view: View, stored: Stored[View], published: str | None, lease: Lease
) -> str:
    """Write what has changed since the `stored` view, and return the view's etag.

    The caller keeps that etag, and passes it as `published` next time. If it is not the stored
    view's, the last call stopped half way, and its work is done again.
    """
    before, etag = stored
    last_was_finished = etag == published
    is_unchanged = structs.replace(view, unwritten=before.unwritten) == before
    if etag and is_unchanged and last_was_finished:
        return etag
    written = {row.id: row for row in before.statuses}
    in_doubt = set() if last_was_finished else set(before.unwritten)
    changed = [row for row in view.statuses if row.id in in_doubt or written.get(row.id) != row]
    # Where no status has changed the last list stays: writing a status twice does no harm.
    view = structs.replace(view, unwritten=tuple(row.id for row in changed) or before.unwritten)
    etag = runtime.store.records.save_view(view, etag)
    enqueue.request_check_if_changed(runtime, view, before if last_was_finished else None)
    runtime.store.statuses.put(view.shard, changed, runtime.clock())
    if not lease.held():
        _write_as_stored(runtime, view.shard, {row.id for row in changed})
    return etag


def _write_as_stored(runtime: Runtime, shard: str, written: set[RowId]) -> None:
    """Put right the statuses of a worker that came in between, which ours may have replaced."""
    with suppress(NewerFormat):
        view = runtime.store.records.stored_view(shard).value
        rows = (row for row in view.statuses if row.id in written)
        runtime.store.statuses.put(shard, rows, runtime.clock())
