"""`status`: what the last passes found. It reads storage alone, so it works when Azure does not."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec import structs

from reconciler.core.ids import RowId
from reconciler.core.reasons import Reason
from reconciler.core.status.view import RowStatus, View
from reconciler.operations.access_filter import EVERYTHING, AccessFilter, Selection, ignore
from reconciler.operations.attention import ShardEntry, has_failures
from reconciler.operations.find_principal import person_in
from reconciler.operations.wording import full_name
from reconciler.service.runtime import Runtime


class LastResults(NamedTuple):
    views: list[View]
    # One for each row that is in the tables now, in the order of their ids.
    statuses: list[RowStatus]
    # How many more rows there are, all in sync, of which neither list says anything.
    left_out: int = 0

    @property
    def in_sync(self) -> list[RowStatus]:
        return [row for row in self.statuses if row.status.reason is Reason.IN_SYNC]

    @property
    def failed(self) -> bool:
        return has_failures(self.statuses, self.views)


def last_results(
    runtime: Runtime, wanted: AccessFilter = EVERYTHING, warn: Callable[[str], object] = ignore
) -> LastResults:
    """What the last passes found that matches. `health` says how the service itself is doing."""
    selection = Selection(runtime, wanted, warn)
    return LastResults(selection.narrowed(selection.views()), selection.statuses())


def entries_by_row(views: Iterable[View]) -> dict[RowId, list[ShardEntry]]:
    """What each row stands for: one grant, policy or role, or a pattern's several."""
    found = defaultdict(list)
    for view in views:
        for entry in view.entries:
            for row in entry.rows:
                found[row].append(ShardEntry(view, entry))
    return found


def with_full_names(view: View) -> View:
    """The view, with each principal's sign-in name or type beside its display name."""
    names = {id_: full_name(person_in(view, id_)) for id_ in view.principal_types}
    return structs.replace(view, names=view.names | names)
