"""Tells when somebody else has brought an owned grant's end forward, or added a condition."""

import re
from datetime import datetime

from msgspec.structs import replace

from reconciler.core.planners.grants.model import GrantCase
from reconciler.core.planners.grants.writes import EXTEND
from reconciler.core.state.backoff import MINUTE
from reconciler.core.state.changes import Intent
from reconciler.core.state.containment import Cut, Extent
from reconciler.core.state.ledger import GrantRecord, Write
from reconciler.core.state.listing import LiveGrant
from reconciler.core.tables.cells import condition_key
from reconciler.core.tables.schema.assignments import AssignmentRow
from reconciler.core.text import when

_AND = ("AND", "and", "&&")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_INNERMOST = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}")
# White space is gone by now, so OR is told from the letters in ForAny and IgnoreCase.
_OR = re.compile(r"\|\||(?<!ign)or(?!a(?:ny|ll)of)", re.IGNORECASE)


def extent_of(live: LiveGrant) -> Extent:
    has_like_twins = bool(live.twins) and live.has_condition(live.condition)
    return Extent(_last_change(live), live.end, condition_key(live.condition), has_like_twins)


def with_cut(case: GrantCase, now: datetime) -> GrantRecord:
    """The grant's record, saying whether it is live and reaches less far than it did."""
    record, live, write = case.record, case.live, case.last_write
    known = record.extent
    # A write whose outcome is unknown may be what narrowed it.
    if not (live and known) or case.is_unanswered:
        return record
    seen = extent_of(live)
    if known.has_like_twins and not live.twins:
        # A short list may have left out the twin that was narrowed.
        seen = replace(seen, has_like_twins=True)
    if _is_older(live, known, write) and not _was_narrowed_unseen(live, known, write):
        return record if write or record.cut else replace(record, extent=seen)
    is_sooner = seen.end and (known.end is None or seen.end < known.end - MINUTE)
    cut = Cut(
        at=record.revoked_since or now,
        end=seen.end if is_sooner else None,
        condition=_added_condition(live, known),
        deepened_at=_deepened_at(record.cut, live) if record.cut else None,
    )
    if record.cut and _is_deeper(cut, record.cut) and not _is_as_asked(cut, case, live):
        cut = replace(cut, deepened_at=now)
    is_narrower = cut.end or cut.condition
    if is_narrower and (record.cut or not _is_as_asked(cut, case, live)):
        # `had` is not set on a grant that is back with its cancelled subscription.
        return replace(record, cut=cut, had=True)
    return replace(record, extent=seen, cut=None)


def would_undo(row: AssignmentRow, cut: Cut) -> bool:
    """Whether the row asks for more than the cut has left."""
    wanted = condition_key(row.condition)
    keeps_condition = wanted == cut.condition or _adds_to(cut.condition, wanted)
    keeps_end = cut.end is None or (row.until is not None and row.until <= cut.end + MINUTE)
    return not (keeps_condition and keeps_end)


def in_words(cut: Cut) -> str:
    """What was done to the grant, as a sentence."""
    deeds = []
    if cut.end:
        deeds.append(f"brought its end forward to {when(cut.end)}")
    if cut.condition:
        deeds.append("added a condition")
    return f"Somebody else {' and '.join(deeds)}; that was found at {when(cut.at)}."


def extent_after_write(record: GrantRecord, intent: Intent) -> Extent:
    """The extent that our write gives the grant. What a standing cut took away is remembered."""
    change, known = intent.change, record.extent
    extent = Extent(intent.at, change.ends, condition_key(change.payload.get("condition", "")))
    if known is None or change.restores:
        return extent
    cut = record.cut or Cut(intent.at)
    if cut.end:
        extent = replace(extent, end=known.end)
    # An extension may keep the old condition, whichever it is sent with.
    if cut.condition or intent.step == EXTEND:
        extent = replace(extent, condition=known.condition)
    return extent


def _last_change(live: LiveGrant) -> datetime | None:
    return max((each.changed for each in live.with_twins if each.changed), default=None)


def _added_condition(live: LiveGrant, known: Extent) -> str:
    """The condition that narrows the grant, or "". Twins can only be narrowed one at a time."""
    assignments = live.with_twins if known.has_like_twins else (live,)
    conditions = (condition_key(each.condition) for each in assignments)
    return next((each for each in conditions if _adds_to(known.condition, each)), "")


def _deepened_at(cut: Cut, live: LiveGrant) -> datetime | None:
    """When more was last taken. A removal counts, unless the lists had only left the grant out."""
    changed = _last_change(live)
    was_made_anew = cut.removed_at and changed and changed >= cut.removed_at
    return cut.removed_at if was_made_anew else cut.deepened_at


def _is_deeper(cut: Cut, before: Cut) -> bool:
    """Whether the cut may leave less than the one before it did."""
    is_sooner = cut.end and (before.end is None or cut.end < before.end - MINUTE)
    is_no_stricter = cut.condition == before.condition or _adds_to(cut.condition, before.condition)
    return bool(is_sooner) or not is_no_stricter


def _is_older(live: LiveGrant, known: Extent, write: Write | None) -> bool:
    """Whether Azure's lists lag, and show the grant as it was before the known extent."""
    changed = _last_change(live)
    if changed is None or known.at is None:
        return False
    is_as_before_write = write is not None and live.basis == write.basis
    return changed <= known.at if is_as_before_write else changed < known.at


def _was_narrowed_unseen(live: LiveGrant, known: Extent, write: Write | None) -> bool:
    """Whether the lists now show a condition that was added just before our write."""
    if not write or write.seen or live.basis == write.basis:
        return False
    return _is_anothers(_added_condition(live, known), write)


def _is_anothers(condition: str, write: Write) -> bool:
    """Whether Azure, at our write, kept a condition that was neither listed nor asked for."""
    was_asked = condition_key(write.condition) == condition
    was_listed = f" {condition}" in write.basis
    return write.action in ("renew", "update") and bool(condition) and not (was_asked or was_listed)


def _is_as_asked(cut: Cut, case: GrantCase, live: LiveGrant) -> bool:
    """Whether the narrowing is Azure's answer to our own request, or what the row said already."""
    write, declared = case.last_write, case.declared
    if write and live.request_id and live.request_id == write.request_id:
        return not _is_anothers(cut.condition, write)
    # An edit that comes with the cut may be an answer to it, and be taken back afterwards.
    is_as_before = declared and (declared.state, declared.terms) == ("present", case.record.terms)
    return bool(declared and is_as_before and not would_undo(declared.row, cut))


def _adds_to(old: str, new: str) -> bool:
    """Whether the new condition is the old one and more. Both are as `condition_key` spells them.

    Any other change may widen the grant, so it cannot be left in place.
    """
    if not old:
        return bool(new)
    if _has_alternative(new):
        return False
    clauses = (old, f"({old})")
    starts = tuple(f"{clause}{word}" for clause in clauses for word in _AND)
    ends = tuple(f"{word}{clause}" for clause in clauses for word in _AND)
    return new.startswith(starts) or new.endswith(ends)


def _has_alternative(condition: str) -> bool:
    """Whether the condition has an OR outside all quotes and brackets."""
    outside, count = _QUOTED.sub("''", condition), 1
    while count:
        outside, count = _INNERMOST.subn(" ", outside)
    return _OR.search(outside) is not None
