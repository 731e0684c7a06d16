"""The `Names` table of pins: what each row's names meant when they were first resolved.

Pins outlive their rows, so that a table that is emptied and restored means the same people.
"""

from collections.abc import Collection, Container
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from reconciler.core.clocks import is_future
from reconciler.core.ids import RowId, fingerprint
from reconciler.core.state.facts import Found, Person
from reconciler.core.tables.cells import Principal
from reconciler.store import codec, search_keys
from reconciler.store.backend import Conflict, Entity, Tables, Where
from reconciler.store.names import NAMES

_ROLES = "roles"
_UNUSED_SINCE = "UnusedSince"


class PinKey(NamedTuple):
    """The two keys of a pin in its table."""

    partition: str
    row: str


def person_key(row_key: str, name: Principal) -> PinKey:
    return PinKey(_partition(name), fingerprint(row_key))


def role_key(row: RowId) -> PinKey:
    return PinKey(_ROLES, fingerprint(row.key))


class Pins:
    """Reads and stores the principal, or the custom role's GUID, that each row is pinned to."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def person(self, row_key: str, name: Principal) -> Person | None:
        """Whom this row means by the name, if that is pinned."""
        entity = self._tables.get(NAMES, *person_key(row_key, name))
        return _person(entity) if entity else None

    def people(self, name: Principal) -> list[Person]:
        """Everybody that any row has meant by the name."""
        found = map(_person, self._tables.scan(NAMES, _partition(name)))
        return list({person.id: person for person in found}.values())

    def names_for(
        self, name: str, ids: Collection[str], where: Where, most: int
    ) -> tuple[set[str], bool]:
        """What rows have called anybody with the display name or one of the ids, in lower case.

        It reads the first `most` pins that `where` lets through, and says if those were all.
        """
        asked, found = {name, *ids}, set()
        pins = list(islice(self._tables.scan(NAMES, where=where), most))
        for pin in pins:
            if pin.partition == _ROLES:
                continue
            # A damaged pin may be anybody's.
            with suppress(codec.UnreadableData):
                person = _person(pin)
                if asked.isdisjoint((person.id, person.name.lower())):
                    continue
            found.add(search_keys.name_in_cell(str(pin.values.get("Name", ""))))
        return found, len(pins) < most

    def pin_person(self, row_key: str, name: Principal, person: Person) -> Person:
        """Pin the name for this row, and return whom it is pinned to.

        The first pin stands, even if another shard made it a moment ago.
        """
        values = {"Row": row_key, "Name": str(name), **codec.to_columns(person)}
        values |= search_keys.of_person(person)
        try:
            self._tables.insert(NAMES, Entity(_partition(name), fingerprint(row_key), values))
        except Conflict:
            return self.person(row_key, name) or person
        return person

    def role(self, row: RowId) -> Found:
        """The GUID that a Roles row is pinned to, if any."""
        entity = self._tables.get(NAMES, *role_key(row))
        return codec.from_row(NAMES, entity, Found) if entity else Found(())

    def pin_role(self, row: RowId, guid: str) -> None:
        values = {"Row": row.key, **codec.to_columns(Found((guid,)))}
        self._tables.put(NAMES, Entity(_ROLES, fingerprint(row.key), values))

    def prune(
        self,
        in_use: Container[PinKey],
        edited_rows: Container[str] | None,
        unused_before: datetime,
        now: datetime,
    ) -> None:
        """Date each pin that is not in use, and delete those dated before `unused_before`.

        The pins of `edited_rows`, or with None all pins, are dated anew.
        """
        to_date, to_delete = [], []
        for pin in self._tables.scan(NAMES):
            key, since = PinKey(pin.partition, pin.row), pin.values.get(_UNUSED_SINCE)
            # A date on a pin in use does no harm: the edit that ends its use renews it.
            if key in in_use or pin.values.get("Format") != codec.FORMAT:
                continue
            was_edited = edited_rows is None or str(pin.values.get("Row")) in edited_rows
            if was_edited or not isinstance(since, datetime) or is_future(since, now):
                to_date.append(Entity(pin.partition, pin.row, {**pin.values, _UNUSED_SINCE: now}))
            elif since < unused_before:
                to_delete.append(key)
        self._tables.put_many(NAMES, to_date)
        self._tables.delete_many(NAMES, to_delete)


def _partition(name: Principal) -> str:
    return fingerprint(name.kind, name.name.lower())


def _person(entity: Entity) -> Person:
    return codec.from_row(NAMES, entity, Person)
