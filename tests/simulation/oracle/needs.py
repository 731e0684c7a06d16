"""What the rows call for in the tenant as it is, and what keeps the service from doing it."""

from datetime import datetime, timedelta
from typing import NamedTuple

from tests.simulation.keys_and_times import DAY, HOUR, MINUTE, PERMANENT, is_entra
from tests.simulation.oracle.actual_state import same_condition, settings_of
from tests.simulation.rows import PolicyRow, RoleRow


class Need(NamedTuple):
    """`what` is grant, correct, extend, renew, remove, prune, or write (a policy or a role)."""

    what: str
    due: datetime
    # Promise 9 calls for it, whatever the rows say.
    is_unaccounted: bool = False


def is_over(row, now):
    return row.until is not None and row.until <= now


def grants_now(row, now):
    has_started = row.start is None or row.start <= now
    return row.state == "present" and has_started and not is_over(row, now)


def term(row, longest):
    return min((t for t in (row.duration, longest) if isinstance(t, timedelta)), default=None)


def lead_time(row, longest):
    return min(14 * DAY, (term(row, longest) or 42 * DAY) / 3)


def outlasts(grant, end):
    return grant.end is None or grant.end > end + MINUTE


def difference(row, grant, now):
    if grant.type != "rbac" and row.until and outlasts(grant, row.until):
        return "until"
    if not same_condition(row.condition, grant.condition):
        return "condition"
    timed = grant.type != "rbac" and isinstance(row.duration, timedelta)
    return "duration" if timed and outlasts(grant, now + row.duration) else ""


def needs(memory):
    """The next thing that each grant, policy and role needs, now or later, enforced or not."""
    desired, now = memory.desired, memory.clock()
    found = {key: _grant_need(memory, key, now) for key in memory.grant_keys()}
    scopes = memory.actual.scopes()
    for row in desired.of_kind(PolicyRow).values():
        for key in desired.keys_of(row, scopes):
            if key.scope in scopes and memory.actual.role(key.role):
                live = settings_of(memory.actual.tenant.policy(key.scope, key.role))
                if live != live | desired.policy(key):
                    found[key] = Need("write", now)
    for row in desired.of_kind(RoleRow).values():
        [key] = desired.keys_of(row, scopes)
        role = memory.picture.roles.get(key)
        wanted = set(row.actions) if row.state == "present" else None
        if (role and set(role.actions)) != wanted:
            found[key] = Need("write", now)
    return {key: need for key, need in found.items() if need}


def _grant_need(memory, key, now):
    live, binding = memory.picture.grants.get(key), memory.approvals.binding(key)
    if live and binding and binding.end and binding.end <= now and outlasts(live, now):
        return Need("remove", binding.end, is_unaccounted=True)
    need = _need_by_rows(memory, key, now)
    is_claimed = memory.desired.wish(key).kind in ("present", "ignore")
    if is_claimed and key in memory.hand_made and not (need and need.what == "remove"):
        is_ending = any(is_over(row, now + HOUR) for row in memory.desired.wish(key).rows)
        # Promise 9 is about enforced scopes, so elsewhere its row is rightly `ok`.
        if _is_prunable(memory, key) and memory.desired.enforces(key.scope) and not is_ending:
            return Need("prune", now, is_unaccounted=True)
    return need


def _is_prunable(memory, key):
    pruning = memory.desired.rules(key.scope).undeclared == "remove"
    return pruning and key.principal not in memory.actual.estate.never_pruned


def _need_by_rows(memory, key, now):
    wish, live = memory.desired.wish(key), memory.picture.grants.get(key)
    if key.is_read_only and wish.kind != "absent":
        return None
    if wish.kind == "none":
        prunable = _is_prunable(memory, key)
        spared = memory.actual.is_infrastructure(key.principal)
        return Need("prune", now) if (prunable or key in memory.owned_at) and not spared else None
    if wish.kind == "absent":
        return live and Need("remove", now)
    if wish.kind != "present":
        return None
    row = wish.rows[0]
    if row.until and row.until <= now + 10 * MINUTE:
        return Need("remove", row.until) if live and outlasts(live, row.until) else None
    if row.start and row.start > now:
        return Need("grant", row.start)
    if not live:
        return Need("grant", now)
    if any(difference(row, each, now) for each in memory.actual.with_twins(key)):
        return Need("correct", now)
    if key.type == "rbac":
        return row.until and Need("remove", row.until)
    return _renewal(memory, key, row, live, now)


def _renewal(memory, key, row, live, now):
    longest, after = memory.actual.longest(key), memory.desired.rules(key.scope).renew_after
    waits = waits_for_an_extension(memory, key)
    may_be_permanent = longest is None and not _would_be_bounded(memory, key)
    if live.end and row.duration == PERMANENT and not row.until and may_be_permanent and not waits:
        return Need("correct", now)
    coming = []
    if live.end and not (row.until and row.until <= live.end + MINUTE):
        coming.append(Need("extend", live.end - lead_time(row, _longest_for(memory, key, row))))
    if is_entra(key.scope) and not _can_be_extended_early(memory, key):
        after = "off"
    if after != "off" and key in memory.owned_at and (live.end or longest is None) and not waits:
        owned = memory.owned_at[key]
        if memory.may_be_hand_made(key):
            # Its row takes it over only when that is approved.
            owned = max([owned, *(each.at for each in memory.approvals.alive(key))])
        # Adoption is quiet: for a day, and for up to 30 if Azure had dropped the request by then.
        due = live.made + after
        if due <= owned + HOUR:
            due = owned + (30 * DAY if live.made + 45 * DAY <= owned + HOUR else DAY)
        coming.append(Need("renew", due))
    coming = [need for need in coming if not is_over(row, need.due + HOUR)]
    return min(coming, key=lambda need: max(need.due, now), default=None)


def _would_be_bounded(memory, key):
    """An observed scope is planned as if it were enforced, with its declared policy in force."""
    if memory.desired.enforces(key.scope) or key in memory.owned_at:
        return False
    column = "EligibleMax" if key.type == "eligible" else "ActiveMax"
    return memory.desired.policy(key.policy).get(column, PERMANENT) != PERMANENT


def _longest_for(memory, key, row):
    """In Entra a term with an end stays under the maximum, even where permanent is allowed."""
    if is_entra(key.scope) and (row.until or isinstance(row.duration, timedelta)):
        return memory.actual.tenant.policy(key.scope, key.role).stated_maximum(key.type)
    return memory.actual.longest(key)


def _can_be_extended_early(memory, key):
    """In Entra, age calls only for an extension, and for none beside the other kind."""
    takes_it = memory.actual.tenant.switches.graph_extend == "any_time"
    return takes_it and key.other_kind not in memory.picture.grants and _lengthens(memory, key)


def _lengthens(memory, key):
    """Whether a new term would end later than the live one."""
    live, row, now = memory.picture.grants[key], memory.desired.wish(key).rows[0], memory.clock()
    length = term(row, memory.actual.longest(key))
    end = min(filter(None, (row.until, length and now + length)), default=None)
    return live.end and (end is None or end > live.end + HOUR)


def waits_for_an_extension(memory, key):
    """Whether only an update could change the grant now, and that update would not narrow it."""
    at_risk = [key.other_kind, is_entra(key.scope) and key._replace(type="rbac")]
    if not any(each in memory.picture.grants for each in at_risk):
        return False
    live, row, now = memory.picture.grants[key], memory.desired.wish(key).rows[0], memory.clock()
    own_length = term(row, None)
    limits = (row.until, own_length and now + own_length)
    too_long = any(limit and outlasts(live, limit) for limit in limits)
    if too_long or (row.condition and not same_condition(row.condition, live.condition)):
        return False
    switches = memory.actual.tenant.switches
    takes_it = switches.extend == "any_time" and switches.maximum_from == "request_start"
    return is_entra(key.scope) or not (_lengthens(memory, key) and takes_it)
