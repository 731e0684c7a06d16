"""Every reason for which the service may leave a need unmet. Anything else is a broken Promise."""

from tests.simulation.keys_and_times import HOUR, is_entra, shard_of
from tests.simulation.oracle import entra, other_kind
from tests.simulation.oracle.actual_state import settings_of
from tests.simulation.oracle.needs import difference, term, waits_for_an_extension
from tests.simulation.oracle.strict import weakens
from tests.simulation.rows import GRANTING, PolicyRow

_RENEWALS = ("extend", "renew")


def excuse(memory, limits, key, need, holds):
    """`holds` gives the reasons of the holds that an approver is shown for a key."""
    scope = key.scope or memory.desired.role(key.role).scope.lower()
    if not memory.actual.is_usable(scope):
        return "the scope is gone"
    activations = (k for k in memory.picture.grants if k.type == "activation")
    if need.what == "renew" and any(k.role == key.role for k in activations):
        return "activated"
    if memory.desired.lacks_approvers(scope):
        if need.what == "grant" or key not in memory.owned_at:
            return "the scope lacks Approvers"
    elif not memory.desired.enforces(scope):
        return "observed"
    if not memory.desired.rules(scope).scope and key not in memory.owned_at:
        return "no row names the group"
    if memory.paused:
        return "paused"
    return (
        _outage(memory, key, scope, need)
        or _azure_prevents(memory, key, scope, need)
        or _is_still_to_go(memory, key, scope, need)
        or _guarded(memory, key, scope, need)
        or _held(memory, limits, key, need, holds)
    )


def _outage(memory, key, scope, need):
    """A lasting fault excuses only what depends on the thing that is out."""
    outages = memory.outages
    table = {"policy": "Policies", "role": "Roles"}.get(key.type)
    rows_unknown = outages.get("table") in ("Assignments", "Scopes")
    if _is_past_approved_end(memory, key, need):
        rows_unknown = False
    # A role is deleted only once every shard below is known not to use it.
    deleting = key.type == "role" and memory.desired.role(key.role).state == "absent"
    if outages.get("shard") == shard_of(scope) or (deleting and "shard" in outages):
        return "the shard cannot be read"
    if "graph" in outages and is_entra(scope):
        return "Graph is down"
    if outages.get("writes") == key.principal:
        return "Azure refuses writes for the principal"
    if (rows_unknown and not _is_renewal(memory, key, need)) or outages.get("table", "") == table:
        return "its table cannot be read"
    is_term = key.type in ("eligible", "active") and need.what not in ("remove", "prune")
    if "policy reads" in outages and (is_term or key.type == "policy"):
        if _is_newly_allowed_no_end(memory, key, need):
            return "its policy's edit cannot be read"
        return "its policy cannot be read"
    if "graph" in outages and key.principal and _depends_on_graph(memory, key, need):
        return "Graph is down"
    return ""


def _is_newly_allowed_no_end(memory, key, need):
    """Whether the grant only lacks being permanent, and its policy's last reading may be older."""
    allowed_at = memory.allowed_no_end_at.get((key.type, key.policy.scope, key.role))
    if need.what != "correct" or not allowed_at or allowed_at < memory.outage_began - HOUR:
        return False
    row, twins = memory.desired.wish(key).rows[0], memory.actual.with_twins(key)
    return not any(difference(row, each, memory.clock()) for each in twins)


def _is_renewal(memory, key, need):
    """Undoing a cut gives more than there is, so it is none."""
    live = memory.picture.grants.get(key)
    return need.what in _RENEWALS and not (live and memory.containment.may_be_restored(key, live))


def _is_past_approved_end(memory, key, need):
    """Only Promise 5, a pause and `observe` keep a grant past an end that an approver set."""
    if not (need.is_unaccounted and need.what == "remove"):
        return False
    binding = memory.approvals.binding(key)
    # A withdrawal has to be read first.
    is_known = not (binding.approval.is_withdrawn and memory.outages)
    return binding.is_end_approved and is_known


def _depends_on_graph(memory, key, need):
    if _is_past_approved_end(memory, key, need):
        return False
    desired = memory.desired
    named = any(row.name for row in desired.wish(key).rows)
    if need.what == "prune" or (named and key not in memory.owned_at):
        return True
    if any(
        row.name and (id_, row.name) not in memory.looked_up and desired.speaks_of(row, key)
        for id_, row in desired.grant_rows.items()
        # A row that was deleted and put back has no last valid version to go on with.
        if row.state == "absent" or id_ in memory.put_back_at
    ):
        return True
    if need.what != "remove" and key.principal in memory.seen_inactive:
        return True
    overruling = {"grant": ("absent", "ignore"), "remove": ("ignore",)}.get(need.what, ())
    return any(
        desired.speaks_of(row, key._replace(principal=row.principal))
        for row in desired.grant_rows.values()
        if row.name and row.state in overruling
    )


def _azure_prevents(memory, key, scope, need):
    if is_entra(scope):
        return entra.graph_prevents(memory, key, need)
    actual, live = memory.actual, memory.picture.grants
    switches, pim = actual.tenant.switches, key.type != "rbac"
    if key.type == "role":
        absent = memory.desired.role(key.role).state == "absent"
        return "the role is in use" if absent and any(k.role == key.role for k in live) else ""
    if not actual.can_assign(key):
        return "the role cannot be assigned here"
    if key.type == "policy":
        return ""
    person = actual.tenant.principal(key.principal)
    if need.what in ("remove", "prune"):
        if actual.is_locked(scope) and not (pim and switches.locks_via_pim == "allow"):
            return "locked"
        refused = person.deleted and pim and switches.deleted_principal_removal == "refuse"
        return "Azure cannot remove a deleted principal's grant" if refused else ""
    if not person.is_visible(memory.clock()) or (not person.enabled and actual.estate.has_graph):
        return "the principal is deleted, disabled or not there yet"
    if need.what == "grant":
        in_slot = key.rival and key._replace(type="activation") in live
        return "an activation fills the slot" if in_slot else ""
    return _pim_refuses_to_change(memory, key, need) if pim else ""


def _is_still_to_go(memory, key, scope, need):
    """A grant whose approval is over is not kept up while Azure refuses to remove it."""
    is_over = key in memory.picture.grants and memory.approvals.may_have_ended(key, memory.clock())
    if is_over and _azure_prevents(memory, key, scope, need._replace(what="remove")):
        return "its approval is over, and Azure refuses to remove it"
    return ""


def _pim_refuses_to_change(memory, key, need):
    actual, live, row = memory.actual, memory.picture.grants[key], memory.desired.wish(key).rows[0]
    switches, longest, now = actual.tenant.switches, actual.longest(key), memory.clock()
    if need.what == "correct" and waits_for_an_extension(memory, key):
        return "an update could delete the other kind"
    extends = need.what == "extend" and switches.extend != "refused"
    if switches.update == "refused" and not extends:
        return "Azure allows no update"
    if longest and switches.maximum_from == "original_start":
        end = min(filter(None, (now + term(row, longest), row.until)))
        if end > live.first_start + longest:
            return "Azure counts the maximum from the first start"
    if longest and live.end is None and not (row.until or term(row, None)):
        return "the policy forbids what has no end"
    return ""


def _guarded(memory, key, scope, need):
    desired, live = memory.desired, memory.picture.grants
    rules = desired.rules(scope)
    taking = need.what in ("remove", "prune")
    if rules.privileged == "deny" and not taking and _is_privileged(memory, key):
        return "denied"
    if key.type == "policy" and _may_be_overridden(memory, key):
        return "a row for that very scope cannot be used"
    if not key.principal:
        return ""
    if taking or need.what == "correct":
        if key.principal in rules.protected:
            return "Protected"
        if key.is_of_a_kept_role and not _has_lasting_owner(memory, key):
            return "it may be the last Owner"
    if need.what == "grant" and key.rival in live:
        owner = key.is_of_a_kept_role
        stuck = _azure_prevents(memory, key.rival, scope, need._replace(what="remove"))
        if stuck or owner or key.principal in rules.protected or desired.wish(key.rival).rows:
            return "the other kind fills the slot"
    if memory.lingering(key) and not _is_past_approved_end(memory, key, need):
        return "a row's earlier version still speaks of it"
    return _pruning_waits(memory, key) if need.what == "prune" else ""


def _may_be_overridden(memory, key):
    """Whether only patterns speak of the policy, and a row for its scope names an unknown role."""
    rows = memory.desired.of_kind(PolicyRow).values()
    roles = {row.role for row in rows if row.scope.lower() == key.scope}
    return key.role not in roles and not all(
        memory.actual.can_assign(key._replace(role=role)) for role in roles
    )


def _has_lasting_owner(memory, key):
    for other, grant in memory.picture.grants.items():
        if other != key and other[1:3] == key[1:3] and other.type in ("active", "rbac"):
            wish = memory.desired.wish(other)
            row = wish.rows[0] if wish.kind == "present" else None
            can_sign_in = (
                other.principal not in memory.seen_inactive and "graph" not in memory.outages
            )
            # An approved end stands, whatever the row says since.
            ends = not row or row.until or any(each.may_end_at for each in memory.approvals[other])
            # A row does not keep a hand-made Owner from being pruned.
            may_go = ends or (memory.may_be_hand_made(other) and other not in memory.owned_at)
            if can_sign_in and not may_go and not difference(row, grant, memory.clock()):
                return True
    return False


def _pruning_waits(memory, key):
    desired, actual, live = memory.desired, memory.actual, memory.picture.grants
    keys = [other for other in memory.grant_keys() if shard_of(other.scope) == shard_of(key.scope)]
    person = actual.tenant.principal(key.principal)
    unresolved = any(
        not actual.is_usable(other.scope) or not actual.can_assign(other)
        for other in keys
        if desired.wish(other).rows
    )
    disputed = any(_is_disputed(memory, other) for other in keys)
    if desired.invalid or unresolved or disputed or _a_role_is_missing(memory):
        return "a row cannot be used"
    if person.deleted:
        return "the principal is deleted"
    replacements = [k for k in keys if desired.wish(k).kind == "present" and k not in live]
    if any(k.principal == key.principal or key in memory.edited_away for k in replacements):
        return "its replacement is not live yet"
    if key in memory.edited_away and desired.out_of_bounds(actual.scopes()):
        return "its replacement is out of bounds"
    return ""


def _is_disputed(memory, key):
    """A row's earlier version can disagree with another row, for as long as it goes on acting."""
    desired = memory.desired
    wish = desired.wish(key)
    if wish.kind != "present":
        return wish.kind == "disputed"
    asking = {id_ for id_, row in desired.grant_rows.items() if row in wish.rows}
    return any(
        row.state == "present" and row.terms != wish.rows[0].terms and asking - {id_}
        for id_, row in memory.earlier_versions()
        if desired.speaks_of(row, key)
    )


def _a_role_is_missing(memory):
    actual = memory.actual
    roles = [actual.role(row.role) for row in memory.desired.grant_rows.values() if row.role != "*"]
    moved = "moved" in memory.happened
    return any(role is None or (role.custom and moved) for role in roles)


def _is_privileged(memory, key):
    desired, actual = memory.desired, memory.actual
    row = desired.role(key.role)
    if row and GRANTING in row.actions:
        return True
    if key.type == "role":
        role = actual.role(key.role)
        uses = (k for k in memory.picture.grants if k.role == key.role)
        return bool(role and role.allows(GRANTING)) or any(_is_privileged(memory, k) for k in uses)
    if key.type == "policy":
        return False
    return actual.is_privileged(key, desired) or memory.strict.may_be_standing(key)


def _weakens_a_strict_policy(memory, key):
    if key.type != "policy" or not memory.strict.may_apply(key.scope):
        return False
    live = settings_of(memory.actual.tenant.policy(key.scope, key.role))
    return weakens(live, memory.desired.policy(key))


def _is_surely_approved(memory, key):
    is_judged = "graph" not in memory.outages or not memory.desired.rules(key.scope).approvers
    return key in memory.firmly_approved and is_judged and not memory.may_seem_new(key)


def _held(memory, limits, key, need, holds):
    """A hold counts only if the approver is shown it, and the oracle knows a ground for it."""
    if _is_past_approved_end(memory, key, need):
        return ""
    for reason in sorted(holds.get(key, ())):
        if _has_ground(memory, limits, key, need, reason):
            return f"held: {reason}"
    swapping = need.what == "prune" and holds.get(key.rival, set()) - {"out-of-bounds"}
    return "held: the first half of a swap" if swapping else ""


def _has_ground(memory, limits, key, need, reason):
    happened = memory.happened
    if reason == "too-many-grants":
        return need.what == "grant" and limits.is_over_max_grants(key)
    if reason == "too-many-removals":
        return limits.is_over_max_removals(key)
    if need.is_unaccounted and reason == "privileged":
        return False
    containment, is_new = memory.containment, need.what == "grant"
    if reason == "revoked" and is_new and containment.may_be_near_a_revocation(key):
        return True
    is_kept = key in memory.kept_privileged or key in memory.may_be_kept_privileged
    privileged = is_kept or _is_privileged(memory, key)
    grounds = {
        "privileged": privileged and not _is_surely_approved(memory, key),
        "revoked": key in memory.may_be_revoked or other_kind.was_contested(memory, key),
        "revoked-twice": key in memory.may_be_revoked,
        "recent-leaver": is_new and key in memory.leavers.may_hold,
        "weaker-policy": _weakens_a_strict_policy(memory, key),
        "swap": key.rival in memory.picture.grants,
        "mass-removal": limits.is_mass_removal(key),
        "table-empty": need.what == "prune" and "emptied" in happened,
        "place-changed": need.what == "prune" and bool(happened & {"moved", "lost its place"}),
    }
    return grounds.get(reason)
