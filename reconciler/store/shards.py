"""The `Shards` table: what each shard's last pass left for `tick`, and its latest events."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

from msgspec import Struct, structs

from reconciler.core.clocks import is_future, unless_future
from reconciler.core.state.facts import OUTDATED_KINDS
from reconciler.core.state.row_effects import RowEffect
from reconciler.core.status.rows import MatchSummary
from reconciler.store import codec
from reconciler.store.backend import Entity, Tables
from reconciler.store.damage import EVENT_IS_LOST, DamageLog
from reconciler.store.names import SHARDS
from reconciler.store.shard_names import shard_name

_STATE_ROW = "state"
_EVENT_ROW_PREFIX = "cue:"
_CLOCK_SKEW = timedelta(seconds=30)


class ShardState(Struct, frozen=True, omit_defaults=True):
    """What a shard's last pass found, as far as scheduling and `tick` need it."""

    shard: str
    # When the last pass began, and when the last one that an event caused did.
    started: datetime
    event_at: datetime | None = None
    # The fingerprint of the snapshot that the pass worked from.
    digest: str = ""
    # The same, with the service's state added: see `pass_inputs_mark`.
    stamp: str = ""
    # When the next pass is due, if something calls for one besides the regular sweep.
    due: datetime | None = None
    # The soonest end of a grant that the service owns, as of the pass.
    soonest_end: datetime | None = None
    # When a pass last found something that `tick` sums up.
    changed_at: datetime | None = None
    # Since when the shard could not be planned.
    trouble_since: datetime | None = None
    # How many removals wait that no row asks for.
    unasked: int = 0
    # This shard's part of what single rows do across the tenant.
    row_effects: tuple[RowEffect, ...] = ()
    # The roles in `Delegations` that it does not have. None if it is gone, or was never read.
    lacking_roles: frozenset[str] | None = None
    owns_grants: bool = False
    # Its ledger has revocations or leavers that hold new grants in other shards.
    has_containment: bool = False
    # As in the ledger.
    without_pim: bool = False
    # The etag of the view whose statuses and alerts have all been stored. None while
    # that view is being replaced.
    published: str | None = None
    # By row key: this shard's part of the status of each row that spans shards.
    parts: dict[str, MatchSummary] = {}
    # The fingerprint of more such parts, if it has any in `PatternParts`.
    pattern_parts: str = ""
    # By kind of fact: when a pass last read it again because of an event.
    refreshed: dict[str, datetime] = {}
    # By kind of fact: the time of the last event that outdated it. "" is the lists of grants.
    cues: dict[str, datetime] = {}
    # The last read that the record accounts for. The other two are as in its `Watch`.
    read_at: datetime | None = None
    watched_since: datetime | None = None
    inherited_uses: dict[str, datetime] = {}

    def is_ahead_of(self, now: datetime) -> bool:
        """Whether the last pass began in the future, as on a machine whose clock is fast."""
        return self.started > now + _CLOCK_SKEW

    def began_since(self, moment: datetime, now: datetime) -> bool:
        """Whether the last pass began then or later. A time from a wrong clock shows nothing."""
        return self.started >= moment and not is_future(self.started, now)

    def began_after(self, moment: datetime, now: datetime) -> bool:
        """Whether the last pass began later than that, by a clock that is not wrong."""
        return self.began_since(moment, now) and self.started != moment

    def has_seen(self, kind: str, moment: datetime) -> bool:
        """Whether a pass has read this kind of fact since that moment."""
        seen = self.refreshed.get(kind) if kind else self.started
        return seen is not None and moment < seen

    @property
    def outdated_kinds(self) -> list[str]:
        """The kinds of fact with an event that no pass has followed up yet."""
        return [kind for kind, moment in self.cues.items() if not self.has_seen(kind, moment)]


class Shards:
    """Reads and writes the shards' states."""

    def __init__(self, tables: Tables, clock: Callable[[], datetime], damage: DamageLog) -> None:
        self._tables, self._clock = tables, clock
        self._damage = damage

    def get(self, shard: str) -> ShardState | None:
        return _state(
            list(self._tables.scan(SHARDS, shard_name(shard))), self._clock(), self._damage
        )

    def all(self) -> dict[str, ShardState]:
        """The state of each shard that has one which this release can read."""
        partitions = defaultdict(list)
        for row in self._tables.scan(SHARDS):
            partitions[row.partition].append(row)
        states = {}
        for rows in partitions.values():
            # The shard's own pass reports it, and the others go on.
            with suppress(codec.NewerFormat):
                if state := _state(rows, self._clock(), self._damage):
                    states[state.shard] = state
        return states

    def put(self, state: ShardState) -> None:
        values = codec.to_columns(structs.replace(state, cues={}), is_read_often=True)
        self._tables.put(SHARDS, Entity(shard_name(state.shard), _STATE_ROW, values))

    def record_event(self, shard: str, kind: str, moment: datetime) -> None:
        """Record an event. It has a row of its own, as a pass may be writing the state's."""
        row = Entity(shard_name(shard), _EVENT_ROW_PREFIX + kind, codec.to_columns(moment))
        self._tables.put(SHARDS, row)

    def retire(self, shard: str) -> None:
        """Delete all rows of the shard."""
        rows = (_STATE_ROW, *(_EVENT_ROW_PREFIX + kind for kind in ("", *OUTDATED_KINDS)))
        self._tables.delete_many(SHARDS, ((shard_name(shard), row) for row in rows))


def _state(rows: list[Entity], now: datetime, damage: DamageLog) -> ShardState | None:
    """The state in one shard's rows, with its events filled in."""
    state, events = None, {}
    for row in rows:
        if row.row == _STATE_ROW:
            state = damage.decode(SHARDS, row, ShardState)
        elif at := damage.decode(SHARDS, row, datetime, EVENT_IS_LOST, set_aside=True):
            events[row.row.removeprefix(_EVENT_ROW_PREFIX)] = at
    if state is None:
        return None
    # `started` stays as it is: in the future, it makes a pass due.
    return structs.replace(
        state,
        event_at=unless_future(state.event_at, now),
        changed_at=unless_future(state.changed_at, now),
        read_at=unless_future(state.read_at, now),
        watched_since=unless_future(state.watched_since, now),
        inherited_uses={
            text: at for text, at in state.inherited_uses.items() if not is_future(at, now)
        },
        trouble_since=unless_future(state.trouble_since, now),
        refreshed={kind: at for kind, at in state.refreshed.items() if not is_future(at, now)},
        cues={kind: at for kind, at in events.items() if not is_future(at, now)},
    )
