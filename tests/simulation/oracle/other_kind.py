"""What holds where a principal is both eligible and active, and an update may delete the other."""

from tests.simulation.keys_and_times import DAY, HOUR, is_entra
from tests.simulation.oracle.actual_state import same_condition
from tests.simulation.oracle.needs import outlasts
from tests.simulation.trace import BrokenPromise


def is_displaced(memory, key):
    """Whether the grant's last version was deleted by an update of its other kind."""
    versions = memory.actual.tenant.history(*key) if key.other_kind else []
    return bool(versions) and versions[-1].ended_why == "displaced"


def judge_displacing(memory, key):
    """The update must narrow, undo a cut or prevent a lapse, unless this grant was too new."""
    versions, now = memory.actual.tenant.history(*key.other_kind), memory.clock()
    new, old = versions[-1], versions[-2] if len(versions) > 1 else None
    displaced = memory.actual.tenant.history(*key)[-1]
    is_hidden = memory.actual.had_gap(displaced) and not memory.actual.is_ours(displaced.made_by)
    listed_at = displaced.made if is_hidden else displaced.first_made
    if old is None or now <= max(listed_at, old.made) + memory.blind_spot:
        return
    # Of a grant that it does not own, the service knows only what the lists say.
    may_be_left_out = now <= memory.last_short_grant_list + memory.blind_spot
    if may_be_left_out and not memory.owned_when_gone.get(key):
        return
    if memory.containment.may_be_restored(key.other_kind, old):
        return
    narrows = new.end and outlasts(old, new.end)
    narrows = narrows or (new.condition and not same_condition(old.condition, new.condition))
    if not (narrows or old.start > now or (old.end and old.end <= now + 14 * DAY)):
        raise BrokenPromise(1, f"{key} was deleted by an update that could have waited.")


def is_put_back(memory, key, new):
    """Whether a new grant is the displaced one again, and no more than that."""
    versions = memory.actual.tenant.history(*key) if key.other_kind else []
    if len(versions) < 2 or versions[-2].ended_why != "displaced":
        return False
    was = versions[-2]
    is_no_longer = new.start >= was.start and not (was.end and outlasts(new, was.end))
    return is_no_longer and same_condition(was.condition, new.condition)


def was_contested(memory, key):
    """Whether a displaced grant may count as revoked, as somebody else had a hand in it."""
    if not is_displaced(memory, key):
        return False
    actual = memory.actual
    displaced = actual.tenant.history(*key)[-1]
    unseen = not actual.is_ours(displaced.made_by) and displaced.ended < displaced.made + HOUR
    if is_entra(key.scope) and actual.tenant.switches.graph_request_list == "forbidden":
        is_disturbed = memory.last_fault > displaced.ended - HOUR or memory.paused
        # Either keeps the service from knowing within 3 minutes that its write was made.
        is_late = actual.tenant.switches.lag or actual.tenant.switches.commit_then_fail
        unseen = unseen or is_disturbed or bool(is_late)
    written = actual.tenant.history(*key.other_kind)
    removals = (each.ended for each in written if each.ended_why == "removed")
    return unseen or any(at > displaced.ended - HOUR for at in removals)
