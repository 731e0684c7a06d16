"""`status` for people. What is most urgent comes last, where it stays on the screen."""

from collections import Counter
from collections.abc import Iterator, Sequence

from reconciler.cli.output import sections
from reconciler.cli.output.sections import BLANK, MOST_LISTED
from reconciler.cli.output.terminal import OutputLine, Part
from reconciler.core.ids import RowId
from reconciler.core.reasons import STATES, Reason
from reconciler.core.scopes.labels import label
from reconciler.core.status.policies import policy_id, policy_in_words
from reconciler.core.status.view import View
from reconciler.core.text import plural, when
from reconciler.operations.access_filter import AccessFilter
from reconciler.operations.attention import ShardEntry, rows_with_own_status
from reconciler.operations.health import ChannelHealth, ServiceHealth
from reconciler.operations.short_status import SOONEST_ENDS, soonest_first
from reconciler.operations.status import LastResults, entries_by_row, with_full_names
from reconciler.operations.wording import ago

_TO_SEE_ALL = "--all lists them"


def row_lines(last: LastResults, everything: bool) -> Iterator[OutputLine]:
    views = [with_full_names(view) for view in last.views]
    most = None if everything else MOST_LISTED
    labels = _labels(views)
    others = [row for row in last.statuses if row.status.reason is not Reason.IN_SYNC]
    if not everything:
        others = rows_with_own_status(others, views)
    yield from _in_sync(last, labels, everything)
    yield from sections.undeclared(views, _TO_SEE_ALL, most)
    yield from sections.removals(views, _TO_SEE_ALL, most)
    yield from sections.rows_by_cause("Rows to know about", others, _TO_SEE_ALL, most, labels)
    yield from sections.holds(views)
    yield from sections.not_read(views)


def service_lines(health: ServiceHealth, channels: Sequence[ChannelHealth]) -> Iterator[OutputLine]:
    yield from sections.heading("Service")
    if pause := health.pause:
        why = f" ({pause.why})" if pause.why else ""
        text = f"PAUSED {pause.by_and_at}{why}. "
        yield _field("Writes", (text, "bad"), "Run `pim-reconciler resume` to go on.")
    yield _last_tick(health)
    for channel in channels:
        waiting = f" ({channel.waiting:,} waiting)" if channel.waiting else ""
        last = f"last accepted {when(channel.accepted)}" if channel.accepted else "nothing sent yet"
        state = (channel.problem, "bad") if channel.problem else last
        yield _field("Channel", f"{channel.name}{waiting}: ", state)
    yield BLANK


def total(last: LastResults, wanted: AccessFilter) -> str:
    statuses, views = last.statuses, last.views
    if not statuses and not wanted.is_empty:
        none = sections.with_other_counts("No row matches.", (), views)
        return f"{none} `pim-reconciler explain` also follows groups and wider scopes."
    if not statuses:
        return sections.NO_ROWS
    states = Counter(row.status.state for row in statuses)
    states[Reason.IN_SYNC.state] += last.left_out
    counts = ", ".join(f"{states[state]:,} {state}" for state in STATES if states[state])
    return sections.with_other_counts(f"{plural(states.total(), 'row')}: {counts}.", (), views)


def _last_tick(health: ServiceHealth) -> OutputLine:
    if health.last_tick is None:
        return _field("Last tick", ("never", "warn"), "; until it is deployed, only `run` acts.")
    text = f"{when(health.last_tick)}, {ago(health.last_tick, health.now)}"
    if health.timer == "late":
        cure = "It should tick every minute: run `pim-reconciler doctor`."
        return _field("Last tick", (f"{text}. ", "bad"), cure)
    return _field("Last tick", text)


def _labels(views: Sequence[View]) -> dict[RowId, str]:
    """The label of what each row declares, for the rows that declare only one thing."""
    by_row = entries_by_row(views)
    return {row: _label(matches[0]) for row, matches in by_row.items() if len(matches) == 1}


def _label(match: ShardEntry) -> str:
    view, entry = match
    text = label(entry.key, entry.scope, view.names)
    policy = view.policies.get(policy_id(entry.key)) if entry.key.type == "policy" else None
    return f"{text} ({policy_in_words(policy)})" if policy else text


def _in_sync(last: LastResults, labels: dict[RowId, str], everything: bool) -> Iterator[OutputLine]:
    rows = last.in_sync
    if not rows:
        return
    count = len(rows) + last.left_out
    most = count if everything or count <= MOST_LISTED else SOONEST_ENDS
    if most < count:
        rows = soonest_first(rows)
        yield from sections.heading("Rows in sync, the term that ends soonest first")
    else:
        yield from sections.heading("Rows in sync")
    for row in rows[:most]:
        about = f"{labels[row.id]}. " if row.id in labels else ""
        parts: list[Part] = [
            (f"{'ok':<9}", "ok"),
            f"{row.id}: {about}",
            (row.status.message, "dim"),
        ]
        yield OutputLine(parts, 2, 11)
    yield from sections.and_more(count, most, _TO_SEE_ALL)
    yield BLANK


def _field(name: str, *parts: Part) -> OutputLine:
    return OutputLine([(f"{name:<11}", "dim"), *parts], 2, 13)
