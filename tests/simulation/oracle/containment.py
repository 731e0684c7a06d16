"""Containment stands: what somebody else took away, or a leaver row did, needs an approval back."""

from datetime import datetime
from typing import NamedTuple

from tests.simulation.keys_and_times import HOUR, MINUTE, is_entra, shard_of
from tests.simulation.oracle import other_kind
from tests.simulation.oracle.actual_state import same_condition
from tests.simulation.oracle.leavers import REMEMBERED
from tests.simulation.oracle.needs import is_over, outlasts


class Cut(NamedTuple):
    """What somebody else left of a grant: an earlier end, a new condition, or both."""

    at: datetime
    end: datetime | None
    condition: str


class Containment:
    def __init__(self, memory):
        self._memory, self._actual, self._clock = memory, memory.actual, memory.clock
        # The cuts that the service cannot take for anything else.
        self._cuts = {}
        # When somebody else last did what the service may take for a cut.
        self._narrowed_at = {}
        # When the service removed a grant and got an error for it, until it must know better.
        self._unanswered_removals = {}

    def holds_revoked(self, key, desired):
        default = "restore" if key.principal == self._actual.estate.team else "hold"
        return (desired.rules(key.scope).on_revoked or default) == "hold"

    def note_replaced(self, key, old, new, was_known):
        """`was_known` says that the service owned the grant, and must have seen `old`."""
        memory = self._memory
        if self._actual.is_ours(new.made_by):
            return
        self._cuts.pop(key, None)
        end = new.end if new.end and outlasts(old, new.end + MINUTE) else None
        condition = "" if old.condition else new.condition
        # The service may not have seen `old`, so any change may look like a cut to it.
        if end or condition or not was_known:
            self._note_narrowed(key)
        wishes = [desired.wish(key) for desired in memory.possible]
        if not was_known or any(wish.kind != "present" for wish in wishes):
            return
        rows = [row for wish in wishes for row in wish.rows]
        if end and any(is_over(row, end + 2 * MINUTE) for row in rows):
            end = None
        if any(row.condition for row in rows):
            condition = ""
        if end or condition:
            self._cuts[key] = Cut(self._clock(), end, condition)

    def note_made_again(self, key, new):
        """A grant that was gone, and is back by hand with less than it had, has been cut too."""
        if self._actual.is_ours(new.made_by):
            return
        if key in self._cuts and self._undoes(key, new):
            # Somebody else has undone the cut, so no write of ours can.
            del self._cuts[key]
        for old in self._actual.tenant.history(*key)[:-1]:
            if (new.end and outlasts(old, new.end)) or (new.condition and not old.condition):
                self._note_narrowed(key)

    def note_unanswered_removal(self, key):
        self._unanswered_removals[key] = self._clock()

    def after_write(self, key):
        """A write in the blind spot, or one that was allowed, may have ended the cut."""
        if key in self._cuts and self._undoes(key, self._memory.picture.grants.get(key)):
            del self._cuts[key]

    def after_step(self):
        memory, now = self._memory, self._clock()
        for key, cut in list(self._cuts.items()):
            if now > cut.at + REMEMBERED or not self._actual.is_usable(key.scope):
                del self._cuts[key]
        for key, at in list(self._unanswered_removals.items()):
            is_given_up = now >= at + HOUR
            is_graph_down = is_entra(key.scope) and "graph" in memory.outages
            if is_given_up and (
                is_graph_down or memory.outages.get("shard") == shard_of(key.scope)
            ):
                memory.may_be_revoked.setdefault(key, now)
            if is_given_up or memory.is_settled:
                del self._unanswered_removals[key]
        for key, since in list(memory.may_be_revoked.items()):
            # What a forgotten revocation has held stays held.
            if now < since + REMEMBERED and self._is_surely_restored(key, since):
                del memory.may_be_revoked[key]

    def _is_surely_restored(self, key, since):
        """A cut can outlast a write of ours, so one that may have been cut is never sure."""
        live = self._memory.picture.grants.get(key)
        is_back = live and live.made > since and self._actual.is_ours(live.made_by)
        return is_back and key not in self._narrowed_at and self._memory.surely_sees(key)

    def against(self, desired, key, new, is_new_access):
        """Why the write that made `new` undoes containment, if it does."""
        memory, now = self._memory, self._clock()
        cut = self._cuts.get(key)
        has_fresh_lists = memory.is_calm and not self._actual.tenant.switches.lag
        is_seen = cut and (has_fresh_lists or now > cut.at + memory.blind_spot)
        if is_seen and self._undoes(key, new) and self._is_held(desired, key, cut.at, key):
            return 9, "somebody had narrowed it, and nobody approved undoing that"
        if not is_new_access:
            return None
        # One that was revoked itself is not new: its own OnRevoked decides.
        was_asked = key in memory.may_be_revoked and (
            memory.approvals[key] or not self.holds_revoked(key, desired)
        )
        for other in sorted(memory.missed):
            is_near = other != key and not was_asked and _overlap(desired, key, other)
            if is_near and self._is_held(desired, other, memory.revoked[other].ended, key):
                return 9, f"somebody had revoked {other}, and nobody approved this one"
        if memory.leavers.must_hold(desired, key) and not memory.approvals[key]:
            return 9, "its principal was a leaver in the last 30 days, and nobody approved it"
        return None

    def may_be_restored(self, key, live):
        """Whether an update may be due to undo a cut: at once, or on an approval."""
        if key not in self._narrowed_at:
            return False
        is_approved = any(each.at >= self._narrowed_at[key] for each in self._memory.approvals[key])
        return is_approved or not self._actual.is_ours(live.made_by)

    def may_be_near_a_revocation(self, key):
        memory = self._memory
        others = (*memory.may_be_revoked, *memory.may_own)
        return any(
            other in memory.may_be_revoked or other_kind.was_contested(memory, other)
            for other in others
            if _overlap(self._widest, key, other)
        )

    @property
    def _widest(self):
        """The tables with every subscription in its first place, where it overlaps the most."""
        return self._memory.first_version

    def _note_narrowed(self, key):
        self._memory.note_revoked(key)
        self._narrowed_at[key] = self._clock()

    def _undoes(self, key, grant):
        cut = self._cuts[key]
        if grant is None:
            return False
        is_longer = cut.end and outlasts(grant, cut.end)
        return is_longer or (cut.condition and not same_condition(cut.condition, grant.condition))

    def _is_held(self, desired, revoked, since, key):
        approvals = (*self._memory.approvals[key], *self._memory.approvals[revoked])
        is_held = desired.enforces(revoked.scope) and self.holds_revoked(revoked, desired)
        return is_held and all(each.at < since for each in approvals)


def _overlap(desired, one, other):
    """The same role and principal, at scopes of which one lies within the other."""
    is_nested = desired.is_under(one.scope, other.scope) or desired.is_under(other.scope, one.scope)
    return (one.role, one.principal) == (other.role, other.principal) and is_nested
