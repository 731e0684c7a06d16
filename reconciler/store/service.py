"""The `Service` table: the heartbeat and the service's identity, which are read with the pause."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple, TypeVar

from msgspec import Struct, structs

from reconciler.core.clocks import unless_future
from reconciler.core.state.row_effects import TenantEffects
from reconciler.store import codec
from reconciler.store.backend import Entity, Tables
from reconciler.store.damage import EVENT_IS_LOST, DamageLog
from reconciler.store.names import SERVICE
from reconciler.store.pause import Pause, PauseRows

_PARTITION = "service"
_UNKNOWN_SUBSCRIPTION_ROW = "stranger"
_T = TypeVar("_T")


class Heartbeat(Struct, frozen=True, omit_defaults=True):
    """What the last tick found, for the passes and for health checks."""

    # When the timer last ran a tick.
    timer_at: datetime | None = None
    # When a tick, of the timer or of `run`, last found the snapshots to match the tables.
    confirmed_at: datetime | None = None
    # By shard: how many removals wait that no row asks for.
    unasked: dict[str, int] = {}
    # What single rows do across the tenant.
    row_effects: TenantEffects = TenantEffects()
    # When those were last counted in all shards.
    counted_at: datetime | None = None
    # Whether the release that the timer runs reads the `Pause` table. One that does not drops this.
    reads_pause_table: bool = False


class Identity(Struct, frozen=True, omit_defaults=True):
    """Who the service runs as, so that a command protects its access just as it does itself."""

    object_ids: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()
    # The setting RECONCILER_HOME, as the service has it.
    home: str = ""
    # The object id that it runs as now. Earlier ones stay protected, in case it is rolled back.
    latest: str = ""
    # The object id that the hosted console runs as, if there is one.
    console: str = ""


class ServiceState(NamedTuple):
    """The service's own rows in the table, and the pause."""

    heartbeat: Heartbeat
    pause: Pause | None
    identity: Identity
    # When an event last came from a subscription that is no shard yet.
    unknown_subscription_at: datetime | None
    is_identity_damaged: bool = False


class Service:
    """Reads and writes the rows of the table."""

    def __init__(
        self, tables: Tables, pause: PauseRows, clock: Callable[[], datetime], damage: DamageLog
    ) -> None:
        self._tables, self._pause, self._clock = tables, pause, clock
        self._damage = damage

    def read(self) -> ServiceState:
        rows = {row.row: row for row in self._tables.scan(SERVICE, _PARTITION)}
        heartbeat, now = self._value(rows.get("heartbeat"), Heartbeat) or Heartbeat(), self._clock()
        identity, event_at = self._value(rows.get("identity"), Identity), None
        if row := rows.get(_UNKNOWN_SUBSCRIPTION_ROW):
            event_at = self._damage.decode(SERVICE, row, datetime, EVENT_IS_LOST, set_aside=True)
        return ServiceState(
            heartbeat=structs.replace(
                heartbeat,
                confirmed_at=unless_future(heartbeat.confirmed_at, now),
                counted_at=unless_future(heartbeat.counted_at, now),
            ),
            pause=self._pause.beside(rows.get("pause")),
            identity=identity or Identity(),
            unknown_subscription_at=unless_future(event_at, now),
            is_identity_damaged=identity is None and "identity" in rows,
        )

    def is_paused(self) -> bool:
        return self._pause.current() is not None

    def pause(self, pause: Pause) -> None:
        self._pause.put(pause)

    def resume(self) -> None:
        self._pause.lift()

    def save_heartbeat(self, heartbeat: Heartbeat) -> None:
        self._put("heartbeat", heartbeat)

    def save_identity(self, identity: Identity) -> None:
        self._put("identity", identity)

    def record_unknown_subscription(self, now: datetime) -> None:
        """Record an event from a subscription that is no shard, so that `tick` reads the tree."""
        self._put(_UNKNOWN_SUBSCRIPTION_ROW, now)

    def _value(self, row: Entity | None, kind: type[_T]) -> _T | None:
        return self._damage.decode(SERVICE, row, kind) if row else None

    def _put(self, row: str, value: object) -> None:
        values = codec.to_columns(value, is_read_often=True)
        self._tables.put(SERVICE, Entity(_PARTITION, row, values))
