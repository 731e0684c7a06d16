"""One page of the history, the latest first. It reads a bounded amount, whatever is asked."""

from collections.abc import Callable, Collection, Iterable
from datetime import date
from typing import NamedTuple

from reconciler.core.state.audit import AuditEntry
from reconciler.core.state.facts import Person
from reconciler.core.tables import cells
from reconciler.operations.access_filter import is_told_by_pin
from reconciler.operations.history import (
    HistoryFilter,
    Meant,
    people_named,
    place_in_instant,
    search,
)
from reconciler.service.runtime import Runtime
from reconciler.store import search_keys
from reconciler.store.backend import Where
from reconciler.store.bookmark import Bookmark

__all__ = ["Bookmark", "HistoryPage", "Reader", "history_page"]

_MOST_SHOWN = 50
# Of entries, and of the rows that say whom a name means. Storage sends as many in one reply.
_MOST_READ = 1000
# A call to storage for one entry counts as this many entries.
_COST_OF_A_CALL = 20


class Reader(NamedTuple):
    """Whom a page is for."""

    may_see: Callable[[AuditEntry], bool]
    # If given, only the entries whose first row is in one of these of `Assignments` are read.
    partitions: Collection[str] = ()


class HistoryPage(NamedTuple):
    """What was found, and how far the search has come."""

    entries: list[AuditEntry]
    # Where the next page starts, or None if nothing is left to read.
    next: Bookmark | None = None
    # It stopped because it had read enough, and so the rest may hold nothing.
    stopped_early: bool = False
    # False if rows may have had other names or ids for the principal than those searched for.
    has_all_names: bool = True
    # Gaps and damage, in any shard.
    warnings: tuple[str, ...] = ()


def history_page(
    runtime: Runtime,
    wanted: HistoryFilter,
    reader: Reader,
    known: Iterable[Person] = (),
    start: Bookmark | None = None,
) -> HistoryPage:
    """The matching entries from `start`, or from now, back towards `first_day`.

    `known` is whom the views and pins know by the principal's name.
    """
    audit, warnings = runtime.store.audit, list[str]()
    by_keys = any((wanted.principal, wanted.scope, wanted.row)) and audit.can_filter()
    meant, of_principal, has_all_names = _meant(runtime, wanted, [*known], by_keys=by_keys)
    matches, warn_of_rest = search(runtime, wanted, warnings.append, meant)
    where = search_keys.for_row(wanted.row) or of_principal or search_keys.for_scope(wanted.scope)
    days = (wanted.first_day or date.min, runtime.clock().date())
    rows = audit.latest(wanted.kinds, *days, reader.partitions, where if by_keys else (), start)

    found, cost, last, goes_on, is_match = list[AuditEntry](), 0, None, None, False
    for place, entry in rows:
        cost += 1
        is_match = entry is not None and reader.may_see(entry) and matches(entry)
        is_done = cost >= _MOST_READ or (is_match and len(found) >= _MOST_SHOWN)
        if is_done and last and place != last:
            goes_on = Bookmark.between(last, place)
            break
        last = place
        if entry:
            scopes = entry.cells_in("scope")
            cost += _COST_OF_A_CALL * sum(is_told_by_pin(each, wanted.scope) for each in scopes)
            found += [entry] if is_match else []
    warn_of_rest()
    found.sort(key=lambda entry: (entry.at, place_in_instant(entry)), reverse=True)
    stopped_early = goes_on is not None and not is_match
    return HistoryPage(found, goes_on, stopped_early, has_all_names, tuple(warnings))


def _meant(
    runtime: Runtime, wanted: HistoryFilter, people: list[Person], *, by_keys: bool
) -> tuple[Meant, Where, bool]:
    """Who is meant, the filter for their entries, and whether all their names were found."""
    if not (name := wanted.principal.lower()):
        return Meant([]), (), True

    def filter_for(others: Collection[str]) -> Where:
        return search_keys.for_principal(name, others) if by_keys else ()

    store, has_all_ids = runtime.store, True
    try:
        typed = cells.principal(wanted.principal)
    except ValueError:
        # It is a display name, and only the audit trail itself says who once had it.
        once, has_all_ids = store.audit.ids_called(
            name, wanted.kinds, wanted.first_day, filter_for(()), _MOST_READ
        )
        people += map(Person, once)
    else:
        people += people_named(runtime, typed)
    ids = {person.id for person in people}
    names, has_all_pins = store.pins.names_for(name, ids, filter_for(ids), _MOST_READ)
    if not has_all_pins:
        today = (each.sign_in or each.name for each in people)
        names |= {each.lower() for each in (search_keys.name_in_cell(name), *today) if each}
    return Meant(people, names), filter_for(ids | names), has_all_ids and has_all_pins
