"""Pins the names in new rows that span shards, so that not every shard has to look them up."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

from reconciler.cloud.deadline import calls_end_by
from reconciler.core.ids import RowId
from reconciler.core.problems import Problem
from reconciler.core.state.facts import Need, People, name_need
from reconciler.core.tables.snapshot import WIDE, NewPin, Row
from reconciler.service.resolve_names import resolve_names
from reconciler.service.runtime import Runtime
from reconciler.store.snapshots import TickState

# No shard is woken meanwhile, and a leaver's removal must not wait for Graph.
_LOOK_UP_FOR = timedelta(seconds=10)


def pin_wide_rows(runtime: Runtime, tick_state: TickState, loose_rows: Iterable[Row]) -> None:
    """Pin the names that `tick_state.loose_rows` lacks, and make them its `new_pins`.

    A name that is not pinned here is left to the passes, which look it up as any other.
    """
    needs = _names_in(loose_rows)
    # They stay until the next ones, as dropping them would change every snapshot once more.
    kept = {need.text for need in needs.values()}
    tick_state.new_pins = tuple(pin for pin in tick_state.new_pins if pin.need in kept)
    known = set(_names_in(tick_state.loose_rows).values())
    if not (new := {row: need for row, need in needs.items() if need not in known}):
        return
    with suppress(Problem), calls_end_by(runtime.clock() + _LOOK_UP_FOR, runtime.clock):
        answers = resolve_names(runtime, list(new.values()), pin=True)
        tick_state.new_pins = tuple(
            NewPin(row, need.text, answer.people[0])
            for (row, need), answer in zip(new.items(), answers, strict=True)
            if isinstance(answer, People) and len(answer.people) == 1
        )


def _names_in(rows: Iterable[Row]) -> dict[RowId, Need]:
    """What a pass would ask of each `Assignments` row that spans shards, and has a name."""
    needs = {}
    for row in rows:
        if row.place == WIDE and row.id.table == "Assignments" and row.in_force:
            values = row.values
            if (name := values["principal"]).kind != "id":
                needs[row.id] = name_need(row.id, name, leaving=values.get("state") == "absent")
    return needs
