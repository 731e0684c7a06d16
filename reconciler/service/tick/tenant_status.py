"""The tenant's view: the statuses of rows that belong to no shard or to many, and table errors."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta

from msgspec import structs

from reconciler.core.ids import fingerprint
from reconciler.core.reasons import Reason, Status, explained
from reconciler.core.scopes.labels import scope_label
from reconciler.core.scopes.tree import Tree
from reconciler.core.state.row_effects import TenantEffects
from reconciler.core.status.delegations import Unmatched, delegation_statuses, lacking_everywhere
from reconciler.core.status.rows import MatchSummary, row_status, status_from_matches
from reconciler.core.status.unconfirmed import as_unconfirmed
from reconciler.core.status.view import RowStatus, View
from reconciler.core.tables.delegations import Delegations
from reconciler.core.tables.snapshot import WIDE, Row
from reconciler.service.publish import publish
from reconciler.service.runtime import Runtime
from reconciler.store import codec
from reconciler.store.backend import Lease
from reconciler.store.pattern_parts import StoredParts
from reconciler.store.shards import ShardState
from reconciler.store.snapshots import PublishedView, TickState

# One shard that never finishes a pass must not hold up the others for ever.
_WAIT_FOR_SHARDS = timedelta(minutes=15)


def all_have_reported(
    tick_state: TickState, states: Mapping[str, ShardState], now: datetime
) -> bool:
    """Whether every shard has had a pass over its current snapshot, or time enough for one."""
    if tick_state.changed_at is None or now >= tick_state.changed_at + _WAIT_FOR_SHARDS:
        return True
    return not _behind(tick_state, states)


def _behind(tick_state: TickState, states: Mapping[str, ShardState]) -> list[str]:
    """The shards that have had no pass over their current snapshot."""
    return [
        shard
        for shard, snapshot_mark in tick_state.shards.items()
        if shard not in states or states[shard].digest != snapshot_mark
    ]


def tenant_row_statuses(
    rows: Iterable[Row], shares: list[Mapping[str, MatchSummary]]
) -> list[RowStatus]:
    """The status of each of these rows. `shares` has each shard's parts, by row key.

    A row that spans shards gets the sum of its parts. Any other is in no shard as it is invalid.
    """
    statuses = []
    for row in rows:
        if row.spans_shards:
            parts = [share[row.id.key] for share in shares if row.id.key in share]
            statuses.append(status_from_matches(row, parts, len(shares)))
        else:
            statuses.append(row_status(row, Status(Reason.BAD_ROW, "")))
    return statuses


def unreadable_tables_message(unreadable: Mapping[str, str]) -> str:
    return " ".join(f"{table} cannot be read: {why}" for table, why in sorted(unreadable.items()))


def tenant_view(statuses: Iterable[RowStatus], trouble: str) -> View:
    """The view with these statuses. `trouble` says why the tables cannot be read, if so."""
    what = f"{trouble} The tables as they were last read stay in force."
    status = Status(Reason.TABLE_UNREADABLE, what) if trouble else None
    return View("", trouble=status, statuses=tuple(statuses))


def with_delegations(
    view: View,
    delegations: Sequence[Row],
    loose_rows: Iterable[Row],
    tree: Tree,
    unmatched: Unmatched,
) -> View:
    """The tenant's view with the statuses of `Delegations`, and the channels that it sets."""
    return structs.replace(
        view,
        statuses=(*view.statuses, *delegation_statuses(delegations, tree, unmatched)),
        channels=Delegations(delegations).channels(loose_rows),
    )


def publish_tenant_view(
    runtime: Runtime,
    tick_state: TickState,
    states: Mapping[str, ShardState],
    effects: TenantEffects,
    lease: Lease,
) -> None:
    """Work out the tenant's view from the shards' states, and publish it if it has changed."""
    have_reported = all_have_reported(tick_state, states, runtime.clock())
    # A shard that has had no pass yet may have any role.
    lacking = (states[s].lacking_roles if s in states else frozenset() for s in tick_state.shards)
    unmatched = Unmatched(tick_state.empty_partitions, lacking_everywhere(lacking))
    sources = fingerprint(
        _sources(tick_state, states), codec.encode((have_reported, unmatched, effects.over_limit))
    )
    is_published = bool(tick_state.published.fingerprint) and _is_stored_intact(runtime)
    if is_published and tick_state.published_from == sources:
        return
    tick_state.published_from = ""
    pattern_parts = runtime.store.pattern_parts.all(states.values())
    statuses = _statuses(runtime, tick_state, states, pattern_parts, have_reported=have_reported)
    view = tenant_view(statuses, tick_state.trouble)
    rows = tick_state.loose_rows
    view = with_delegations(view, tick_state.delegations, rows, tick_state.tree, unmatched)
    view = structs.replace(view, wide_effects=effects.over_limit)
    mark = fingerprint(codec.encode(view))
    if not is_published or tick_state.published.fingerprint != mark:
        # Stored first, so that after a crash the next tick publishes again, whatever its view.
        last_etag = tick_state.published.etag
        tick_state.published = PublishedView("", last_etag)
        runtime.store.snapshots.save_tick_state(tick_state)
        etag = publish(runtime, view, runtime.store.records.stored_view(""), last_etag, lease)
        tick_state.published = PublishedView(mark, etag)
    if pattern_parts.is_whole:
        tick_state.published_from = sources


def _sources(tick_state: TickState, states: Mapping[str, ShardState]) -> bytes:
    """All that the view takes from these. `changed_at` has it made anew at least once a day."""
    return codec.encode(
        (
            tick_state.changed_at,
            tick_state.loose_rows,
            tick_state.delegations,
            tick_state.trouble,
            tick_state.unconfirmed,
            _behind(tick_state, states),
            structs.replace(tick_state.tree, read_at=None),
            {shard: (state.parts, state.pattern_parts) for shard, state in states.items()},
        )
    )


def _statuses(
    runtime: Runtime,
    tick_state: TickState,
    states: Mapping[str, ShardState],
    pattern_parts: StoredParts,
    *,
    have_reported: bool,
) -> list[RowStatus]:
    """The statuses of the loose rows.

    One that lacks a shard's part keeps its last, unless that is `ok` and another part is worse.
    """
    rows = tick_state.loose_rows
    apart = pattern_parts.by_state
    shares = [state.parts | more for state, more in zip(states.values(), apart, strict=True)]
    statuses = tenant_row_statuses(rows, [*shares])
    lost = set()
    if not pattern_parts.is_whole:
        lost = {row.id.key for row in rows if row.place == WIDE and not row.is_leaver}
    waiting = lost if have_reported else {row.id.key for row in rows if row.spans_shards}
    behind = _behind(tick_state, states)
    if waiting or behind:
        last = {row.id: row for row in runtime.store.records.stored_view("").value.statuses}
        for number, row in enumerate(rows):
            if row.id.key in waiting:
                interim = _interim_status(row, last.get(row.id))
                if not (have_reported and _hides_a_part(interim, shares)):
                    statuses[number] = interim
            elif behind and row.is_leaver and statuses[number].status.state == "ok":
                where = scope_label(behind[0], tick_state.tree.names)
                statuses[number] = _not_done_everywhere(row, last.get(row.id), where)
    old: set[str] = set()
    for shard, share in zip(states, shares, strict=True):
        if shard in tick_state.unconfirmed:
            old.update(share, lost)
    return [as_unconfirmed(row) if row.id.key in old else row for row in statuses]


def _hides_a_part(row: RowStatus, shares: Iterable[Mapping[str, MatchSummary]]) -> bool:
    """Whether the row says `ok`, although some shard has found worse."""
    found = (share[row.id.key].worst for share in shares if row.id.key in share)
    return row.status.state == "ok" and any(each.state != "ok" for each in found)


def _is_stored_intact(runtime: Runtime) -> bool:
    try:
        return runtime.store.records.view("") is not None
    except codec.UnreadableData:
        return False


def _not_done_everywhere(row: Row, last: RowStatus | None, where: str) -> RowStatus:
    """A leaver's status while a shard is overdue. It is `ok` only if all had found so before."""
    if last and last.version == row.version and last.status.state == "ok":
        return last
    message = f"No pass has looked for this leaver in {where} yet. {Reason.UNCONFIRMED.cure}"
    return row_status(row, Status(Reason.NOT_READ_YET, message))


def _interim_status(row: Row, last: RowStatus | None) -> RowStatus:
    """The status of a row that spans shards, while some of them have yet to report."""
    if last and last.version == row.version:
        return last
    return row_status(row, explained(Reason.NOT_READ_YET))
