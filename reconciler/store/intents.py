"""The `Intents` table: writes about to be sent, or whose outcome is not yet fully recorded."""

from collections.abc import Iterable, Iterator

from msgspec import structs

from reconciler.core.ids import fingerprint
from reconciler.core.state.changes import Intent
from reconciler.store import codec
from reconciler.store.backend import ConditionalWrite, Conflict, Entity, Tables
from reconciler.store.damage import DamageLog
from reconciler.store.names import INTENTS
from reconciler.store.shard_names import shard_name

# Release 0.1.0 had no `Change.restores`, and marked a restore only by these words.
_RESTORE_IN_0_1_0 = "Somebody else removed it;"


class Intents:
    """Stores an intent before its write is sent, and deletes it afterwards."""

    def __init__(self, tables: Tables, damage: DamageLog) -> None:
        self._tables, self._damage = tables, damage

    def of(self, shard: str) -> list[Intent]:
        """The shard's open intents, in the order that they were begun."""
        found = [_upgraded(intent) for _, intent in self._stored(shard)]
        return sorted(found, key=lambda intent: (intent.at, intent.change.steps.index(intent.step)))

    def claim(self, shard: str, intent: Intent) -> bool:
        """Store the intent, or return False if the same write has one already.

        The row is named for what is written, so of two workers only one can send the write.
        """
        partition, row = _keys(shard, intent)
        try:
            self._tables.insert(INTENTS, Entity(partition, row, codec.to_columns(intent)))
        except Conflict:
            return False
        return True

    def delete(self, shard: str, intents: Iterable[Intent]) -> None:
        """Delete these intents, and none that another worker has since stored in their rows."""
        ids = {intent.request_id for intent in intents}
        deletions = [
            ConditionalWrite(row.partition, row.row, None, row.etag)
            for row, intent in self._stored(shard)
            if intent.request_id in ids
        ]
        # Any that are left are closed by the next pass.
        self._tables.write_if_unchanged(INTENTS, deletions)

    def _stored(self, shard: str) -> Iterator[tuple[Entity, Intent]]:
        """Each of the shard's rows that can be read, with its intent."""
        outcome = "The audit trail may lack one write to Azure; Azure's activity log has it."
        for row in self._tables.scan(INTENTS, shard_name(shard)):
            if intent := self._damage.decode(INTENTS, row, Intent, outcome, set_aside=True):
                yield row, intent


def _upgraded(intent: Intent) -> Intent:
    """The intent with `restores` set, if release 0.1.0 stored it for a restore."""
    if not intent.change.why.startswith(_RESTORE_IN_0_1_0):
        return intent
    return structs.replace(intent, change=structs.replace(intent.change, restores=True))


def _keys(shard: str, intent: Intent) -> tuple[str, str]:
    """The intent's partition key and row key."""
    return shard_name(shard), f"{fingerprint(intent.change.key.text)} {intent.step}"
