"""`review --keep` and `review --drop`: records a decision against the row as it was shown."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import timedelta
from difflib import get_close_matches
from typing import NamedTuple

from reconciler.core.approvals.approvers import NO_GROUPS
from reconciler.core.approvals.second_person import MembersUnknown
from reconciler.core.ids import RowId
from reconciler.core.problems import Problem
from reconciler.core.reasons import Reason
from reconciler.core.reviews.reviewer import objection_to_reviewer
from reconciler.core.scopes.labels import scope_label
from reconciler.core.state.audit import AuditEntry
from reconciler.core.state.facts import People
from reconciler.core.status.view import View
from reconciler.core.tables.columns import fold
from reconciler.core.tables.editors import Editor
from reconciler.core.tables.reviews import Decision, Review
from reconciler.core.tables.snapshot import version_of
from reconciler.core.text import quote
from reconciler.operations.clock import check_clock
from reconciler.operations.errors import RowsChanged
from reconciler.operations.may_decide import members_in_graph
from reconciler.operations.review.rows import (
    ReviewRow,
    cells_of_rows,
    rows_under_review,
    stored_rows,
    views_with,
    with_suggestions,
)
from reconciler.operations.wording import first_few
from reconciler.operations.write_rows import RowWriter
from reconciler.service.runtime import Runtime
from reconciler.store.backend import StorageError

_UNTIL_A_PASS = timedelta(minutes=5)


class ShownRow(NamedTuple):
    """A row that is about to be decided on, with its cells as they were read."""

    row: ReviewRow
    cells: dict[str, str]
    # Why it cannot be told from here whether the reviewer may confirm it.
    doubt: str = ""


class PreparedReview(NamedTuple):
    """A decision that has been checked, and not yet recorded."""

    decision: Decision
    reviewer: Editor
    rows: Sequence[ShownRow]


class ReviewObjections(NamedTuple):
    """By row: the rule that forbids a confirmation, and why that cannot be told."""

    rules: dict[RowId, str]
    doubts: dict[RowId, str]


def prepare_review(
    runtime: Runtime,
    decision: Decision,
    names: Sequence[Sequence[str]],
    warn: Callable[[str], None],
    reviewer: Editor | None = None,
    partition: str = "",
) -> PreparedReview:
    """The rows to show. Raises Problem, with the reason, if any cannot be decided on.

    Each name is the last parts of TABLE/PARTITION/ROW. The reviewer is the caller, unless given.
    """
    reviewer = reviewer or Editor(runtime.caller.object_id, runtime.caller.name)
    runtime.store.reviews.check_writable()
    if decision == "drop":
        _check_may_drop(runtime)
    stored = _rows_if_all_named(runtime, names, partition) or stored_rows(runtime, partition)
    ids = dict.fromkeys(_row_named(name, stored) for name in names)
    views = views_with(runtime, {id_.partition for id_ in ids})
    under_review = rows_under_review(runtime, views, {id_: stored[id_] for id_ in ids})
    rows = [_as_last_seen(id_, stored[id_], under_review.get(id_)) for id_ in ids]
    doubts = _check_may_confirm(runtime, rows, reviewer) if decision == "keep" else {}
    shown = [
        ShownRow(row, stored[row.id], doubts.get(row.id, ""))
        for row in with_suggestions(runtime, rows, warn)
    ]
    return PreparedReview(decision, reviewer, shown)


def record_review(runtime: Runtime, prepared: PreparedReview, reason: str = "") -> list[Review]:
    """Record the decision, and for a drop set the rows to absent.

    Raises RowsChanged, and records nothing, if a row is no longer as it was shown.
    """
    check_clock(runtime)
    is_drop = prepared.decision == "drop"
    shown = {each.row.id: each.cells for each in prepared.rows}
    after = {id_: _as_absent(cells) if is_drop else cells for id_, cells in shown.items()}
    writer = RowWriter(runtime, after, shown, prepared.reviewer)
    reviews = [_review(runtime, prepared, each, reason) for each in prepared.rows]
    rows = (each.row for each in prepared.rows)
    runtime.store.audit.add(map(_audit_entry, reviews, rows))
    runtime.store.reviews.add(reviews)
    # The record comes first: a row that is absent already could not be decided on again.
    if is_drop:
        try:
            writer.write(after)
        except (StorageError, RowsChanged) as error:
            raise Problem(
                f"The decision is recorded, but not every row was set to absent. {error} "
                "Drop again those that are still present."
            ) from None
    return reviews


def _rows_if_all_named(
    runtime: Runtime, names: Sequence[Sequence[str]], partition: str
) -> dict[RowId, dict[str, str]]:
    """The rows if each is named in full and exists, which saves reading the whole table."""
    if partition or any(len(name) < 3 for name in names):
        return {}
    ids = [RowId("Assignments", *name[1:]) for name in names]
    found = cells_of_rows(runtime, ids)
    return found if found.keys() == set(ids) else {}


def _row_named(name: Sequence[str], rows: Collection[RowId]) -> RowId:
    parts, typed = tuple(name), quote("/".join(name))
    found = [id_ for id_ in rows if ("assignments", id_.partition, id_.row)[-len(parts) :] == parts]
    if len(found) > 1:
        raise Problem(f"{typed} could be {first_few([id_.path for id_ in found])}; name one.")
    if not found:
        paths = {id_.row: id_.path for id_ in rows}
        nearest = [paths[row] for row in get_close_matches(parts[-1], paths)]
        cure = f"The nearest: {first_few(nearest)}." if nearest else "`review` lists what is due."
        raise Problem(f"Assignments has no row {typed}. {cure}")
    return found[0]


def _as_last_seen(id_: RowId, cells: dict[str, str], row: ReviewRow | None) -> ReviewRow:
    """The row as the last pass found it. Raises Problem if that was not this version of it."""
    if row is None:
        raise Problem(
            f"Row {id_} is not under review. Only a present row is, once a pass has read it, "
            "where Scopes sets ReviewEvery or the row has a ReviewBy."
        )
    if row.status.status.reason is Reason.NOT_READ_YET or row.status.version != version_of(cells):
        raise Problem(
            f"Row {id_} has changed since the last pass, so what it grants is not known yet. "
            f"{Reason.NOT_READ_YET.cure}"
        )
    return row


def _check_may_drop(runtime: Runtime) -> None:
    """Raise Problem unless `Assignments` can be written, which not every reviewer may."""
    try:
        runtime.store.edited.check_writable("Assignments", "unused")
    except StorageError as error:
        raise Problem(
            f"A drop writes Assignments, and that failed. {error} Nothing was recorded. "
            "An operator can drop the row, or its team can set its State to absent."
        ) from None


def _check_may_confirm(
    runtime: Runtime, rows: Sequence[ReviewRow], reviewer: Editor
) -> dict[RowId, str]:
    """Raise Problem if the service would not count it. Returns why that cannot be told, by row."""
    found = objections_to(runtime, rows, reviewer.id)
    for row in rows:
        if broken := found.rules.get(row.id):
            raise Problem(
                f"{reviewer.name} cannot confirm row {row.id} ({row.access}): {broken}. "
                "Nothing was recorded; ask somebody else."
            )
    return found.doubts


def objections_to(
    runtime: Runtime, rows: Sequence[ReviewRow], reviewer_id: str
) -> ReviewObjections:
    """What stands against this reviewer's confirming each of the rows."""
    principals = sorted({grant.entry.key.principal for row in rows for grant in row.grants})
    answers = (each for each in runtime.azure.principals(principals) if isinstance(each, People))
    types = {each.id: each.type for answer in answers for each in answer.people}
    groups = [each for each in principals if types.get(each) == "Group" and each != reviewer_id]
    members_of, found = members_in_graph(runtime, groups), ReviewObjections({}, {})
    for row in rows:
        for grant in row.grants:
            principal = grant.entry.key.principal
            type_ = types.get(principal) or grant.view.principal_types.get(principal)
            try:
                broken = objection_to_reviewer(
                    reviewer_id, principal, members_of, may_be_group=type_ not in NO_GROUPS
                )
            except MembersUnknown as unknown:
                found.doubts[row.id] = str(unknown)
                continue
            if broken:
                found.rules.setdefault(row.id, broken)
    return found


def just_decided(
    runtime: Runtime, rows: Iterable[RowId], views_of: Callable[[set[RowId]], list[View]]
) -> set[RowId]:
    """Those of the rows that were decided on minutes ago, so that no pass may have seen it yet.

    One that has been edited since is not among them. For a kept row the views tell, as it cannot
    be decided on again before a pass has read the edit.
    """
    reviews = runtime.store.reviews.after(runtime.clock() - _UNTIL_A_PASS)
    if not reviews:
        return set()
    decided = {each.row for each in reviews}.intersection(rows)
    left = {
        (each.row, version_of(_as_absent(each.cells) if each.dropped else each.cells))
        for each in reviews
        if each.row in decided
    }
    # A drop may have been undone, or not written, and the row is then as the last pass found it.
    dropped = decided.intersection(each.row for each in reviews if each.dropped)
    kept = decided - dropped
    now = {
        (row, version_of(cells)) for row, cells in cells_of_rows(runtime, sorted(dropped)).items()
    }
    for view in views_of(kept):
        now.update((each.id, each.version) for each in view.statuses if each.id in kept)
    return {row for row, _ in left & now}


def _as_absent(cells: dict[str, str]) -> dict[str, str]:
    others = {name: text for name, text in cells.items() if fold(name) != "state"}
    return {**others, "State": "absent"}


def _review(runtime: Runtime, prepared: PreparedReview, shown: ShownRow, reason: str) -> Review:
    row = shown.row
    key, view = row.first.entry.key, row.first.view
    marks, dropped = defaultdict(list), []
    for grant in row.grants:
        if prepared.decision == "keep":
            marks[grant.view.shard].append(grant.review.mark)
        else:
            dropped.append(grant.entry.key)
    return Review(
        id=runtime.new_id(),
        decision=prepared.decision,
        row=row.id,
        by=prepared.reviewer.name,
        by_id=prepared.reviewer.id,
        at=runtime.clock(),
        reason=reason,
        doubt=shown.doubt,
        cells=shown.cells,
        access=row.access,
        principal=key.principal,
        role=key.role,
        names={id_: view.names[id_] for id_ in (key.principal, key.role) if id_ in view.names},
        sign_in=view.sign_ins.get(key.principal, ""),
        due=row.due,
        last_used=row.last_used,
        review_by=row.first.entry.review_by,
        grants={shard: tuple(each) for shard, each in marks.items()},
        dropped=tuple(dropped),
    )


def _audit_entry(review: Review, row: ReviewRow) -> AuditEntry:
    entry, names = row.first.entry, row.first.view.names
    found = "still needed" if review.decision == "keep" else "no longer needed"
    return AuditEntry(
        id=review.id,
        at=review.at,
        kind="command",
        action=review.decision,
        actor=review.by,
        rows=(review.row,),
        why=f"Reviewed, and {found}.",
        type=entry.key.type,
        scope=entry.scope,
        role=entry.key.role,
        principal=entry.key.principal,
        scope_name=scope_label(entry.scope, names),
        role_name=names.get(entry.key.role, ""),
        principal_name=names.get(entry.key.principal, ""),
        details=tuple(f"also {grant.label}" for grant in row.grants[1:]),
        justification=review.reason,
        privileged=entry.privileged,
    )
