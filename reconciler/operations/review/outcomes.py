"""What became of each decision: whether a confirmation counted, and whether a dropped grant went.

It follows the grants, since their rows may have been deleted or replaced since.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from reconciler.core.clocks import MOST_SKEW
from reconciler.core.ids import Key, RowId
from reconciler.core.reasons import Reason
from reconciler.core.scopes.kinds import shard_of
from reconciler.core.state.backoff import SHOW_WITHIN
from reconciler.core.state.reviews import ReviewStatus
from reconciler.core.status.view import Entry
from reconciler.core.tables.reviews import Review
from reconciler.core.text import when
from reconciler.operations.review.rows import ReviewRow
from reconciler.service.index import Lookup
from reconciler.service.runtime import Runtime
from reconciler.store.codec import UnreadableData

_NO_ROW = "no row declares it, and Azure had it when it was last looked for."


class Outcomes:
    """Finds that out from the audit trail, the record and the last passes."""

    def __init__(
        self,
        runtime: Runtime,
        lookup: Lookup,
        reviews: Sequence[Review],
        overdue: Sequence[ReviewRow],
    ) -> None:
        self._runtime, self._lookup = runtime, lookup
        drops = [review for review in reviews if review.dropped]
        dropped = {key for drop in drops for key in drop.dropped}
        of_drops = {shard_of(key.scope) for key in dropped}
        of_keeps = {shard for review in reviews for shard in review.grants}
        views = lookup.views((of_drops | of_keeps) & lookup.tick_state.digests.keys())
        self._entries = {entry.key: entry for view in views for entry in view.entries}
        self._by_row: dict[RowId, list[Entry]] = defaultdict(list)
        for entry in self._entries.values():
            for row in entry.rows:
                self._by_row[row].append(entry)
        # Views leave out what no row declares where Undeclared is ignore. The record does not.
        self._recorded = {shard: self._recorded_grants(shard) for shard in of_drops}
        self._removals: dict[Key, list[datetime]] = defaultdict(list)
        ended = {row.first.entry.key: row.due for row in overdue if row.has_ended}
        if first := min(filter(None, (*ended.values(), *(d.at for d in drops))), default=None):
            followed = dropped | ended.keys()
            for each in runtime.store.audit.between(first.date()):
                key = Key(each.type, each.scope.lower(), each.role, each.principal)
                if key in followed and (each.action, each.result) == ("remove", "accepted"):
                    self._removals[key].append(each.at)

    def of(self, review: Review) -> str:
        """The outcome, in a sentence or two."""
        return self._of_drop(review) if review.decision == "drop" else self._of_keep(review)

    def of_ended(self, row: ReviewRow) -> str:
        """What became of the access of a row that has ended unreviewed."""
        removals = self._removals[row.first.entry.key]
        if row.due and removals and removals[-1] >= row.due:
            return f"Removed at {when(removals[-1])}, as unreviewed."
        return "It is not live, and is not granted while it is unreviewed."

    def _of_keep(self, keep: Review) -> str:
        marks = {mark for in_shard in keep.grants.values() for mark in in_shard}
        entries = (e for e in self._by_row[keep.row] if e.key.principal == keep.principal)
        statuses = [entry.review for entry in entries if entry.review]
        if counted := [s for s in statuses if s.confirmed and s.confirmed.id == keep.id]:
            return f"Confirmed. {counted[0].note}".strip()
        if statuses and all(_is_confirmed_before(status, keep.at) for status in statuses):
            as_shown = [status for status in statuses if status.mark in marks]
            if not as_shown:
                return "Not counted for the row as it is now, which is not as it was shown."
            return as_shown[0].note or "Not counted by the last pass."
        if keep.doubt:
            return f"It counts only if the service found that they are no member: {keep.doubt}."
        return "Confirmed."

    def _of_drop(self, drop: Review) -> str:
        removed: dict[Key, datetime] = {}
        for key in drop.dropped:
            if later := [at for at in self._removals[key] if at >= drop.at - MOST_SKEW]:
                removed[key] = later[0]
        live = [key for key in drop.dropped if self._is_live(key)]
        if staying := [key for key in live if key not in removed]:
            return self._why_it_stays(staying[0], drop)
        if not removed:
            if any(self._recorded[shard_of(key.scope)] is None for key in drop.dropped):
                return "Not removed by the service. Its record cannot be opened to say more."
            return "Not live when it was last looked for. The service had nothing to remove."
        outcome = f"Removed at {when(max(removed.values()))}."
        back = [key for key in live if not self._is_still_listed(key)]
        if not back:
            return f"{outcome} Azure's lists do not show that yet." if live else outcome
        entry = self._entries.get(back[0])
        return f"{outcome} It is live again: {entry.status.message if entry else _NO_ROW}"

    def _is_still_listed(self, removed: Key) -> bool:
        """Whether the last pass was waiting for the lists to show its removal."""
        entry = self._entries.get(removed)
        if entry is None or entry.status.reason is not Reason.IN_FLIGHT:
            return False
        return self._runtime.clock() < self._removals[removed][-1] + SHOW_WITHIN

    def _why_it_stays(self, key: Key, drop: Review) -> str:
        entry, state = self._entries.get(key), self._lookup.states.get(shard_of(key.scope))
        if entry is None:
            return f"Not removed: {_NO_ROW}"
        if not (state and state.began_after(drop.at, self._runtime.clock())):
            return "Not removed yet: no pass has run since."
        # Only a grant that a present row calls for is under review.
        if entry.review:
            return f"Not removed: a row declares it again, or still does. {entry.status.message}"
        return f"Not removed yet: {entry.status.message}"

    def _is_live(self, key: Key) -> bool:
        if entry := self._entries.get(key):
            return entry.live
        return key.text in (self._recorded[shard_of(key.scope)] or ())

    def _recorded_grants(self, shard: str) -> set[str] | None:
        """The `Key.text` of each grant that the shard's record has, or None if it has no record."""
        try:
            watch = self._runtime.store.timeline.watch(shard).value
        except UnreadableData:
            return None
        now = self._runtime.clock()
        grants = (known.grant for known in watch.grants.values() if known.grant)
        live = {grant.key.text for grant in grants if grant.is_live_at(now)}
        return live if watch.read_at else None


def _is_confirmed_before(status: ReviewStatus, moment: datetime) -> bool:
    """Whether no confirmation from that moment on has counted."""
    return status.confirmed is None or status.confirmed.at < moment
