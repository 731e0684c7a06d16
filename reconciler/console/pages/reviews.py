"""A team's review on one page: keep or drop each row that is due."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import islice
from operator import attrgetter

from flask import Blueprint, render_template, request, url_for

from reconciler.console.fields import typed
from reconciler.console.once import done
from reconciler.console.paging import page_of
from reconciler.console.proposals import Reply
from reconciler.console.row_labels import RowLabels
from reconciler.console.visit import allow, require, visit
from reconciler.core.ids import RowId, fingerprint
from reconciler.core.problems import Problem
from reconciler.core.reasons import Reason
from reconciler.core.tables.reviews import LISTED_AHEAD, Decision
from reconciler.core.text import plural
from reconciler.operations.outages import service_behind
from reconciler.operations.overview import shard_title
from reconciler.operations.review.decide import (
    PreparedReview,
    just_decided,
    objections_to,
    prepare_review,
    record_review,
)
from reconciler.operations.review.rows import ReviewRow, due_among
from reconciler.operations.table_rows import cells_in

blueprint = Blueprint("reviews", __name__)

_DECISIONS: tuple[Decision, ...] = ("keep", "drop")
_LONGEST_REASON = 1000
_PAGE_SIZE = 50
_CHANGED = (
    "Nothing was recorded, as some of this changed while the page was open. What changed is "
    "marked, or gone if it is no longer due. Your other choices are kept: send them again."
)


@blueprint.get("/reviews")
@allow(lambda rights: rights.reviews_any or rights.sees_all)
def index() -> str:
    warnings: list[str] = []
    return _page(_due(warnings), warnings)


@blueprint.post("/reviews")
@allow(lambda rights: rights.reviews_any)
def decide() -> Reply:
    require(not _partition() or visit.rights.may_review(_partition()))
    warnings: list[str] = []
    due = _due(warnings)
    chosen = [
        name for name in request.form if name.startswith("row-") and typed(name) in _DECISIONS
    ]
    if not chosen:
        return _page(due, warnings, "Choose Keep or Drop for at least one."), 422
    wanted = set(chosen)
    named = islice((row for row in due if _name_of(row) in wanted), min(len(wanted), _PAGE_SIZE))
    by_name = {_name_of(row.id): row for row in _in_full(list(named), [])}
    if not all(name in by_name and _is_as_shown(by_name[name]) for name in chosen):
        return _page(due, warnings, _CHANGED), 409
    try:
        prepared = [
            _prepare(decision, rows)
            for decision in _DECISIONS
            if (rows := [by_name[name] for name in chosen if typed(name) == decision])
        ]
    except Problem as problem:
        if service_behind(problem):
            raise
        return _page(due, warnings, str(problem)), 422
    if not all(_is_as_shown(shown.row) for each in prepared for shown in each.rows):
        return _page(_due([]), warnings, _CHANGED), 409
    for each in prepared:
        record_review(visit.runtime, each, typed("reason")[:_LONGEST_REASON])
    counts = Counter(map(typed, chosen))
    notice = f"Recorded: {counts['keep']:,} kept, {counts['drop']:,} dropped."
    if counts["drop"]:
        notice += f" The service acts on {plural(counts['drop'], 'drop')} within a minute."
    return done(notice, url_for(".index", partition=_partition() or None))


def _prepare(decision: Decision, rows: list[ReviewRow]) -> PreparedReview:
    for row in rows:
        require(visit.rights.may_review(row.id.partition))
        may_drop = visit.rights.may_edit(row.id.table, row.id.partition)
        require(decision == "keep" or may_drop, "A drop is for the editors of the team's rows.")
    names = [("assignments", row.id.partition, row.id.row) for row in rows]
    partitions = {row.id.partition for row in rows}
    partition = partitions.pop() if len(partitions) == 1 else ""
    return prepare_review(visit.runtime, decision, names, lambda _: None, partition=partition)


def _partition() -> str:
    return request.args.get("partition", "")


def _due(warnings: list[str]) -> list[RowId]:
    """The visitor's rows that wait for a decision, the earliest first."""
    rights, asked = visit.rights, _partition()
    require(not asked or rights.sees_all or rights.may_review(asked))
    for view in visit.access.current().views:
        if view.trouble:
            warnings.append(f"{shard_title(view)}: {view.trouble.message}")
    reviews, soon = visit.access.reviews(), visit.runtime.clock() + LISTED_AHEAD

    @cache
    def is_shown(partition: str) -> bool:
        return asked in ("", partition) and rights.may_see_row(RowId("Assignments", partition, ""))

    listed = islice(reviews, bisect_right(reviews, soon, key=attrgetter("due")))
    rows = dict.fromkeys(each.id for each in listed if is_shown(each.id.partition))
    for row in just_decided(visit.runtime, rows, visit.access.views_reviewing):
        del rows[row]
    return list(rows)


def _in_full(rows: Sequence[RowId], warnings: list[str]) -> list[ReviewRow]:
    """The rows as they are shown. `prepare_review` reads their shards anew for a decision."""
    return due_among(visit.runtime, rows, visit.access.views_reviewing(set(rows)), warnings.append)


def _name_of(row: RowId) -> str:
    return f"row-{fingerprint(row.key)[:16]}"


def _mark_of(row: ReviewRow) -> str:
    """What changes with the row, and with the grants that it stands for."""
    # Until a pass has read an edit, the page shows the version before it.
    is_read = row.status.status.reason is not Reason.NOT_READ_YET
    marks = sorted(each.review.mark for each in row.grants)
    return fingerprint(row.status.version, str(is_read), *marks)


def _is_as_shown(row: ReviewRow) -> bool:
    return typed(f"seen-{_name_of(row.id)}") == _mark_of(row)


def _page(due: list[RowId], warnings: list[str], error: str = "") -> str:
    page, runtime = page_of(due, _PAGE_SIZE), visit.runtime
    found = _in_full(page.items, warnings)
    # Suggested drops come first, since they are filled in and must not be sent unseen.
    rows = sorted(found, key=lambda row: row.suggestion.decision != "drop")
    theirs = [row for row in rows if visit.rights.may_review(row.id.partition)]
    sent = (row for row in rows if _name_of(row.id) in request.form)
    changed = {row.id: cells_in(runtime, row.id) for row in sent if not _is_as_shown(row)}
    return render_template(
        "reviews.html",
        page=page,
        rows=rows,
        partition=_partition(),
        teams=sorted(Counter(row.partition for row in due).items()),
        theirs={row.id for row in theirs},
        objections=objections_to(runtime, theirs, runtime.caller.object_id),
        # They name shards and partitions of other teams.
        warnings=warnings if visit.rights.sees_all else [],
        error=error,
        now=runtime.clock(),
        name_of=_name_of,
        mark_of=_mark_of,
        changed=changed,
        labels=RowLabels(changed.items()),
    )
