"""Each shard's parts of the statuses of patterns over subscriptions, where there are many.

Every tick reads every shard's state, so these are kept apart from it, in a partition of `Service`.
The state has their fingerprint.
"""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from reconciler.core.ids import fingerprint
from reconciler.core.status.rows import MatchSummary
from reconciler.store import codec
from reconciler.store.backend import Entity, Tables
from reconciler.store.damage import DamageLog
from reconciler.store.names import SERVICE
from reconciler.store.shard_names import shard_name
from reconciler.store.shards import ShardState

# By row key.
Parts = dict[str, MatchSummary]
_PARTITION = "parts"


class StoredParts(NamedTuple):
    """The parts of some shards, in the order of their states."""

    by_state: list[Parts]
    # False if any is lost, or is from another pass than its state.
    is_whole: bool


class PatternParts:
    """Reads and writes those parts."""

    def __init__(self, tables: Tables, damage: DamageLog) -> None:
        self._tables, self._damage = tables, damage

    def of(self, state: ShardState) -> Parts:
        """The shard's parts that are stored apart, as its last pass to store any left them."""
        if not state.pattern_parts:
            return {}
        with suppress(codec.NewerFormat):
            return self._parts(self._get(state.shard))
        return {}

    def all(self, states: Collection[ShardState]) -> StoredParts:
        """The parts that are stored for these states."""
        rows = {}
        if any(state.pattern_parts for state in states):
            rows = {row.row: row for row in self._tables.scan(SERVICE, _PARTITION)}
        found, is_whole = [], True
        for state in states:
            parts: Parts = {}
            if state.pattern_parts:
                with suppress(codec.NewerFormat):
                    parts = self._parts(rows.get(shard_name(state.shard)))
                is_whole &= _fingerprint(parts) == state.pattern_parts
            found.append(parts)
        return StoredParts(found, is_whole)

    def save(self, shard: str, parts: Parts) -> str:
        """Store the parts if they differ, and return their fingerprint. Raises NewerFormat."""
        if self._parts(self._get(shard)) != parts:
            values = codec.to_columns(parts, is_read_often=True)
            self._tables.put(SERVICE, Entity(_PARTITION, shard_name(shard), values))
        return _fingerprint(parts)

    def delete(self, shard: str) -> None:
        self._tables.delete_many(SERVICE, [(_PARTITION, shard_name(shard))])

    def _get(self, shard: str) -> Entity | None:
        return self._tables.get(SERVICE, _PARTITION, shard_name(shard))

    def _parts(self, row: Entity | None) -> Parts:
        return (self._damage.decode(SERVICE, row, Parts) if row else None) or {}


def _fingerprint(parts: Parts) -> str:
    return fingerprint(codec.encode(parts))[:16]
