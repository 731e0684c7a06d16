"""The rows that are up for review, as a reviewer is shown them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from difflib import get_close_matches
from typing import NamedTuple

from reconciler.core.ids import RowId
from reconciler.core.scopes.labels import label
from reconciler.core.state.facts import NEVER, People
from reconciler.core.state.reviews import ReviewStatus
from reconciler.core.status.last_use import use_in_words
from reconciler.core.status.view import Entry, RowStatus, View
from reconciler.core.tables.reviews import LISTED_AHEAD, Confirmation, Decision
from reconciler.core.text import plural, quote, when
from reconciler.operations.overview import shard_title
from reconciler.operations.wording import first_few
from reconciler.service import stored_views
from reconciler.service.index import Lookup
from reconciler.service.runtime import Runtime

UNUSED_FOR = timedelta(days=90)


class ReviewedGrant(NamedTuple):
    """One grant that a row stands for, and the view that has it."""

    entry: Entry
    review: ReviewStatus
    view: View

    @property
    def label(self) -> str:
        return label(self.entry.key, self.entry.scope, self.view.names)


class Suggestion(NamedTuple):
    """What the reviewer is advised to do, and why."""

    decision: Decision = "keep"
    why: str = ""


@dataclass(frozen=True)
class ReviewRow:
    """A row of `Assignments` that ReviewEvery or its ReviewBy applies to."""

    status: RowStatus
    # The one that is due first comes first. A pattern has several.
    grants: Sequence[ReviewedGrant]
    suggestion: Suggestion = field(default_factory=Suggestion)

    @property
    def id(self) -> RowId:
        return self.status.id

    @property
    def first(self) -> ReviewedGrant:
        return self.grants[0]

    @property
    def due(self) -> datetime | None:
        return self.first.review.due

    @property
    def access(self) -> str:
        """Who has what, in words."""
        more = len(self.grants) - 1
        return self.first.label + (f", and at {plural(more, 'more scope')}" if more else "")

    @property
    def other_rows(self) -> list[RowId]:
        """The other rows that declare one of its grants. A decision is for their access too."""
        return sorted({row for grant in self.grants for row in grant.entry.rows} - {self.id})

    @property
    def confirmed(self) -> Confirmation | None:
        return self.first.review.confirmed

    @property
    def stops_at(self) -> datetime | None:
        """When the first of its grants is no longer granted, unless somebody confirms it."""
        return min(filter(None, (grant.review.stops_at for grant in self.grants)), default=None)

    @property
    def has_ended(self) -> bool:
        """Whether it has gone unreviewed, and none of its access is left."""
        return self.first.review.is_unreviewed and not any(g.entry.live for g in self.grants)

    @property
    def note(self) -> str:
        """What is amiss with the row, or else what follows if nobody decides."""
        review, status = self.first.review, self.status.status
        if review.is_unreviewed:
            return status.message
        notes = [review.note, "" if status.state == "ok" else status.message]
        if self.stops_at:
            notes.append(f"Unless it is confirmed by {when(self.stops_at)}, it is removed.")
        return " ".join(filter(None, notes))

    def due_in_words(self, now: datetime) -> str:
        if (due := self.due) is None:
            return "not due"
        days = (due.date() - now.date()).days
        if days < 0:
            return f"overdue by {plural(-days, 'day')} ({due:%Y-%m-%d})"
        return f"due in {plural(days, 'day')} ({due:%Y-%m-%d})" if days else "due today"

    @property
    def last_used(self) -> datetime | None:
        return max(filter(None, (grant.entry.last_used for grant in self.grants)), default=None)

    @property
    def use(self) -> str:
        """What is known of its use, as a phrase, or "" if it is not activated."""
        entries = (grant.entry for grant in self.grants)
        return use_in_words(max(entries, key=lambda e: (e.last_used == self.last_used, e.live)))


def views_with(runtime: Runtime, partitions: Iterable[str]) -> list[View]:
    """The tenant's own view, and those that may have these partitions' rows. "" is for all."""
    lookup = Lookup(runtime)
    shards = {shard for partition in partitions for shard in lookup.shards(partition=partition)}
    return lookup.views(["", *sorted(shards)])


def stored_rows(runtime: Runtime, partition: str) -> dict[RowId, dict[str, str]]:
    """The rows of one partition of `Assignments`, or with "" all of them."""
    return runtime.store.edited.rows(["Assignments"], partition or None)


def cells_of_rows(runtime: Runtime, rows: Sequence[RowId]) -> dict[RowId, dict[str, str]]:
    """The cells of those of these few rows that exist. No other row is read."""
    found = runtime.side_by_side(runtime.store.edited.get, rows)
    return {row: cells for row, cells in zip(rows, found, strict=True) if cells}


def rows_under_review(
    runtime: Runtime, views: Sequence[View], rows: Mapping[RowId, dict[str, str]]
) -> dict[RowId, ReviewRow]:
    """Those of the rows that the last passes found to be under review."""
    grants: dict[RowId, list[ReviewedGrant]] = defaultdict(list)
    for view in views:
        for entry in view.entries:
            if entry.review:
                for row in entry.rows:
                    grants[row].append(ReviewedGrant(entry, entry.review, view))
    statuses = stored_views.statuses(runtime, list(views), rows) if grants else []
    return {
        row.id: ReviewRow(row, sorted(grants[row.id], key=lambda grant: grant.review.due or NEVER))
        for row in statuses
        if row.id in grants
    }


def due_for_review(
    runtime: Runtime, warn: Callable[[str], None], partition: str = ""
) -> list[ReviewRow]:
    """The rows that are due within 30 days, the earliest first, each with a suggestion.

    `warn` is called with anything that may make the answer incomplete.
    """
    views, stored = views_with(runtime, [partition]), stored_rows(runtime, partition)
    if partition and not stored:
        warn(_no_such_partition(runtime, partition))
    for view in views:
        if view.trouble:
            warn(f"{shard_title(view)}: {view.trouble.message}")
    rows = rows_under_review(runtime, views, stored).values()
    return with_suggestions(runtime, due_by(rows, runtime.clock() + LISTED_AHEAD), warn)


def due_among(
    runtime: Runtime, rows: Sequence[RowId], stored: Sequence[View], warn: Callable[[str], None]
) -> list[ReviewRow]:
    """As `due_for_review`, for a few rows and the stored views that have them."""
    if not rows:
        return []
    lookup = Lookup(runtime)
    views = list(filter(None, map(lookup.as_of_now, stored)))
    found = rows_under_review(runtime, views, cells_of_rows(runtime, rows)).values()
    return with_suggestions(runtime, due_by(found, runtime.clock() + LISTED_AHEAD), warn, lookup)


def _no_such_partition(runtime: Runtime, partition: str) -> str:
    nearest = get_close_matches(partition, {row.partition for row in stored_rows(runtime, "")})
    advice = f" The nearest: {first_few(nearest)}." if nearest else ""
    return f"Assignments has no row in the partition {quote(partition)}.{advice}"


def due_by(rows: Iterable[ReviewRow], moment: datetime) -> list[ReviewRow]:
    """Those of the rows that are due by then, the earliest first."""
    due = (row for row in rows if row.due and row.due <= moment)
    return sorted(due, key=lambda row: (row.due, row.id))


def with_suggestions(
    runtime: Runtime,
    rows: Sequence[ReviewRow],
    warn: Callable[[str], None],
    lookup: Lookup | None = None,
) -> list[ReviewRow]:
    """The rows, each with what its account and the record of its use suggest."""
    if not rows:
        return []
    disabled = _disabled_accounts(runtime, rows, warn)
    states = (lookup or Lookup(runtime)).states
    watched_to = {shard: state.read_at for shard, state in states.items()}

    def suggestion(row: ReviewRow) -> Suggestion:
        if row.first.entry.key.principal in disabled:
            return Suggestion("drop", "the account is disabled")
        if row.has_ended:
            return Suggestion("drop", "it has ended unreviewed, and keeping it grants it again")
        if row.first.entry.key.type != "eligible":
            return Suggestion("keep", "it is standing access, whose use cannot be seen")
        live = [grant for grant in row.grants if grant.entry.live]
        if not live:
            return Suggestion("keep", "it is not live, so its use cannot be seen")
        unused = min(_unused_for(grant, watched_to.get(grant.view.shard)) for grant in live)
        if unused >= UNUSED_FOR:
            return Suggestion("drop", f"it was not used in {unused.days} watched days")
        if row.last_used and runtime.clock() < row.last_used + UNUSED_FOR:
            return Suggestion("keep", f"it was used in the last {UNUSED_FOR.days} days")
        if not all(grant.entry.watched_since for grant in live):
            return Suggestion("keep", "a gap in the record may hide its use")
        watched = plural(unused.days, "day")
        return Suggestion("keep", f"{watched} of watching is too few to call it unused")

    return [replace(row, suggestion=suggestion(row)) for row in rows]


def _unused_for(grant: ReviewedGrant, watched_to: datetime | None) -> timedelta:
    """How long it was watched and not used. Time since the last pass was not watched."""
    since = grant.entry.unused_since
    return max(watched_to - since, timedelta()) if since and watched_to else timedelta()


def _disabled_accounts(
    runtime: Runtime, rows: Sequence[ReviewRow], warn: Callable[[str], None]
) -> set[str]:
    """The object ids of the rows' principals that the directory says are disabled."""
    answers = runtime.azure.principals(sorted({row.first.entry.key.principal for row in rows}))
    refusals = [answer for answer in answers if not isinstance(answer, People)]
    if refusals:
        warn(f"Microsoft Graph did not say which accounts are disabled ({refusals[0]}).")
    found = (each for answer in answers if isinstance(answer, People) for each in answer.people)
    return {person.id for person in found if not person.enabled}
