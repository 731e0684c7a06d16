"""What the oracle remembers, and what it follows that the service may or must know by now.

Safety gives the service the benefit of the doubt: a write is right if any version of the tables
that it may still be acting on calls for it. Duties count only what it must have seen.
"""

from collections import defaultdict
from dataclasses import replace
from datetime import timedelta

from tests.simulation.keys_and_times import (
    DAY,
    DIRECTORY,
    HOUR,
    MINUTE,
    STALEST,
    is_entra,
    shard_of,
)
from tests.simulation.oracle.approvals import Approvals
from tests.simulation.oracle.containment import Containment
from tests.simulation.oracle.desired_state import DesiredState
from tests.simulation.oracle.hand_made import HandMade
from tests.simulation.oracle.leavers import Leavers
from tests.simulation.oracle.second_person import SecondPerson
from tests.simulation.oracle.strict import Strict
from tests.simulation.rows import ScopeRow

# Longer than a sweep, a lost lease, a hidden queue message and the lag of Azure's lists.
SETTLES_IN = 20 * MINUTE
# One queues the shard, the next finds that no pass read its snapshot, and the third writes it.
_TICKS_TO_REBUILD = 3
# Through these outages the service still sees every row and grant.
_NO_HINDRANCE = {"teams", "policy reads", "speed"}
_HELD_REMOVALS = ("too-many-removals", "mass-removal", "table-empty", "place-changed")


class Memory:
    def __init__(self, actual, clock):
        self.actual, self.clock = actual, clock
        self.picture = actual.picture()
        self.desired = DesiredState({}, frozenset(), {}, dict(actual.estate.parents))
        self.first_version = self.desired
        # Earlier versions, each with the time from which a whole tick replaces it.
        self._earlier = []
        self._since_settled = [self.desired]
        # From damage to a stored item until the service has had the time to rebuild it.
        self.may_be_damaged, self._ticks_since_damage = False, 0
        # How far ahead the clock is of the command that is running, if one is.
        self.skew = timedelta()
        self.paused = self.knows_of_pause = False
        # Lasting faults: each kind, and what it hits.
        self.outages = {}
        self.knows_of_outage, self.outage_began = False, None
        # Those who were deleted or disabled when Graph last answered, or may have been.
        self.seen_inactive = set()
        # Each row with the name in it, as of when Graph could last have been asked.
        self.looked_up = set()
        self.last_fault = self.last_stale_read = self.last_short_list = clock() - DAY
        self.last_short_grant_list = self.policy_edited_at = clock() - DAY
        # By type, scope and role: when somebody last let such grants be permanent.
        self.allowed_no_end_at = {}
        self.last_change = self._settled_at = clock()
        # How many passing faults there have been.
        self.faults = 0
        self.changed_at = {}
        # Things that have happened at all, such as "emptied": each is a ground for some hold.
        self.happened = set()

        self.approvals, self.second_person = Approvals(self), SecondPerson(self)
        self.hand_made, self.strict = HandMade(self), Strict(self)
        self.containment, self.leavers = Containment(self), Leavers(self)
        self.firmly_approved, self._just_released = {}, set()
        # Grants that needed approval under a Scopes row that was deleted or stopped reaching them.
        self.kept_privileged = set()
        # Those whose role a short list may have hidden then. An unknown role counts as privileged.
        self.may_be_kept_privileged = set()
        self.may_own, self.owned_at, self.owned_when_gone = set(), {}, {}
        # Assignments, as key and name, that had a row when their scope came to be enforced.
        self.taken_over, self._enforced_scopes, self._at_first_pass = set(), set(), set()
        # Owned grants that somebody else took away, and those that the service must have missed.
        self.revoked, self.missed = {}, set()
        # Since when the service may take each grant for revoked.
        self.may_be_revoked, self._rowless_at = {}, {}
        # When a grant was last declared or not there, and those that it knows to be declared.
        self.spared_at, self._declared = dict.fromkeys(self.picture.grants, self.clock()), set()
        # Earlier versions of rows that go on acting: the row has moved to another shard and does
        # not work there yet, or it names a role or a principal that may not be found.
        self._moved, self._unresolved = defaultdict(list), defaultdict(list)
        # Grants whose row was edited to declare another.
        self.edited_away = set()
        # The keys with a need that has an excuse.
        self.hindered = set()
        self._once_enforced = set()
        self.put_back_at, self._deleted_rows = {}, set()

    @property
    def possible(self):
        return [self.desired, *(desired for desired, _ in self._earlier)]

    @property
    def is_calm(self):
        return self.clock() >= self.last_fault + SETTLES_IN and self.outages.keys() <= _NO_HINDRANCE

    @property
    def settles_at(self):
        """A pass may read lists that lag behind the last change, and the next is a sweep later."""
        listed_at = self.last_change + self.actual.tenant.switches.lag
        return max(listed_at, self.last_fault) + SETTLES_IN

    @property
    def is_settled(self):
        return self.is_calm and self.clock() >= self.settles_at

    @property
    def is_sure(self):
        """Settled, and past the hour for which a failed or short read is kept."""
        return self.is_settled and self.clock() > self.last_fault + HOUR

    def may_enforce(self, desired, scope):
        """Whether the service may write at the scope, under that version of the tables."""
        goes_on = desired.lacks_approvers(scope) and shard_of(scope) in self._once_enforced
        return goes_on or desired.enforces(scope)

    def surely_sees(self, key):
        """Whether the last pass must have had this grant's rows, and the grant, as they are."""
        actual = self.actual
        if not self.is_sure or not actual.is_usable(key.scope) or not actual.can_assign(key):
            return False
        role = actual.role(key.role)
        # Roles are read hourly.
        is_role_known = not role.custom or self.clock() > role.updated + HOUR
        is_planned = self.desired.rules(key.scope).scope and not self.lingering(key)
        return bool(
            is_role_known and is_planned and actual.tenant.principal(key.principal).is_in_graph
        )

    def surely_needs_approval(self, key):
        role = self.actual.role(key.role)
        if role is None or (role.custom and self.clock() <= role.updated + HOUR):
            return False
        return all(
            desired.rules(key.scope).privileged != "allow"
            and self.actual.is_privileged(key, desired)
            for desired in self.possible
        )

    def may_be_hand_made(self, key):
        """Whether the service may hold that nothing accounts for a live grant."""
        actual, live = self.actual, self.picture.grants[key]
        versions = [each for each in actual.tenant.history(*key) if each.name == live.name]
        if any(actual.is_ours(each.made_by) for each in versions):
            return False
        is_taken_over = (key, live.name) in self.taken_over | self._at_first_pass
        return not is_taken_over and self.may_be_privileged(key)

    def may_be_privileged(self, key):
        is_privileged = any(self.actual.is_privileged(key, desired) for desired in self.possible)
        return is_privileged or key in self.kept_privileged or self.strict.may_be_standing(key)

    def may_seem_new(self, key):
        """A grant that a list left out, and that is back as another's, counts as hand-made."""
        live = self.picture.grants.get(key)
        is_by_hand = live and not self.actual.is_ours(live.made_by)
        if not is_by_hand:
            return False
        return self.last_short_grant_list >= live.made - SETTLES_IN or self.actual.had_gap(live)

    @property
    def blind_spot(self):
        """How far back something may have happened that Azure's lists do not show yet."""
        stale = self.clock() < self.last_stale_read + SETTLES_IN
        # Even a fresh list is older than the write that follows it.
        return (STALEST if stale else self.actual.tenant.switches.lag) + 3 * MINUTE

    def just_changed(self, key):
        return key in self.changed_at and self.clock() <= self.changed_at[key] + self.blind_spot

    def earlier_rows(self, *, moved=True):
        """Earlier versions of rows that may go on acting."""
        return [row for _, row in self.earlier_versions(moved=moved)]

    def earlier_versions(self, *, moved=True):
        """The same, each with its row's id."""
        versions = (*self._unresolved.items(), *(self._moved.items() if moved else ()))
        return [(id_, row) for id_, rows in versions for row in rows]

    def lingering(self, key, desired=None, *, moved=True):
        speaks_of = (desired or self.desired).speaks_of
        return [row for row in self.earlier_rows(moved=moved) if speaks_of(row, key)]

    def set_desired(self, desired):
        now, old = self.clock(), self.desired
        self._note_spared()
        # A command may have acted on the old rows since the last step.
        self.may_own.update(key for key in self.grant_keys() if self._is_enforced_wish(key))
        self._note_lost_rules(old, desired)
        # The tree is read once a sweep, the tables at every tick.
        self._earlier.append((old, now if old.parents == desired.parents else now + SETTLES_IN))
        trees = {(tuple(m.parents.items()), until): None for m, until in self._earlier}
        self._earlier += (
            (replace(desired, parents=dict(tree)), until)
            for tree, until in trees
            if dict(tree) != desired.parents
        )
        for id_, row in old.grant_rows.items():
            new = desired.rows.get(id_)
            if new and shard_of(new.scope) != shard_of(row.scope):
                # The service may not have read the last edit before the move.
                unread = filter(None, (each.rows.get(id_) for each in self.possible))
                here = (v for v in unread if shard_of(v.scope) == shard_of(row.scope))
                self._moved[id_] += dict.fromkeys(here)
            if new and new != row and (new.name not in ("", row.name) or self._is_custom(new)):
                self._unresolved[id_].append(row)
            if new and new != row:
                self.edited_away.update(old.keys_of(row, self.actual.scopes()))
        self._deleted_rows |= old.rows.keys() - desired.rows.keys()
        added = desired.rows.keys() - old.rows.keys()
        self.put_back_at |= dict.fromkeys(added & self._deleted_rows, now)
        self.desired, self.last_change = desired, now
        self._since_settled.append(desired)
        self._once_enforced.update(
            filter(desired.enforces, (DIRECTORY, *self.actual.estate.pim_groups))
        )
        self.approvals.note_tables()
        # An approval that no pass has honoured is judged by the editors and approvers of that time.
        if old.has_approvers or desired.has_approvers:
            for key in self._just_released:
                self._doubt_the_approval(key)
        self._declared = {key for key in self._declared if desired.wish(key).rows}
        self.may_own.update(key for key in self.grant_keys() if self._is_enforced_wish(key))
        for key, wish in list(self.firmly_approved.items()):
            if desired.wish(key) != wish:
                del self.firmly_approved[key]
        for key in list(self.owned_at):
            if desired.wish(key).kind in ("ignore", "disputed"):
                del self.owned_at[key]

    def _note_lost_rules(self, old, new):
        """Losing a Scopes row releases no grant. Setting Privileged to allow does."""
        if old.parents != new.parents or old.of_kind(ScopeRow).keys() - new.rows.keys():
            self._note_unknown_roles()
        for key in self.grant_keys():
            over = old.scope_rows_over(key.scope)
            # A row that has never been valid allows nothing privileged.
            if old.rules(key.scope).privileged == "allow" and over.isdisjoint(old.unusable):
                continue
            if over - new.scope_rows_over(key.scope):
                if any(self.actual.is_privileged(key, each) for each in self.possible):
                    self.kept_privileged.add(key)
            elif self.is_settled and new.rules(key.scope).privileged == "allow":
                self.kept_privileged.discard(key)

    def _note_unknown_roles(self):
        if self.clock() <= self.last_short_list + HOUR:
            self.may_be_kept_privileged.update(self.grant_keys())

    def doubt_the_tree(self):
        """A list of descendants left some out without a word, so they seem to have moved."""
        parents, until = self.desired.parents, self.clock() + SETTLES_IN
        trees = [{}, *({sub: parent} for sub, parent in parents.items() if len(parents) > 1)]
        self._earlier += ((replace(self.desired, parents=tree), until) for tree in trees)
        self.happened.add("lost its place")
        self._note_unknown_roles()

    def doubt_the_patterns(self):
        """A short list of scopes ends the unused approval of what a pattern matched there."""
        for key, wish in list(self.firmly_approved.items()):
            if key not in self.picture.grants and any("*" in row.scope for row in wish.rows):
                del self.firmly_approved[key]

    def doubt_new_approvals(self, *, in_entra):
        """A short list that hides a live grant ends its approval, if no pass has honoured that."""
        for key in self._just_released & self.picture.grants.keys():
            if is_entra(key.scope) == in_entra:
                self._doubt_the_approval(key)

    def approved(self, hold, person):
        for key in hold.keys:
            approval = self.approvals.draft(key, hold.id, person, tuple(self._since_settled))
            self.second_person.waiting[key].append(approval)
        self.second_person.release()

    def released(self, hold):
        """Enough of the security team have approved it. That is certain to count if all is calm."""
        is_up_to_date = len(self._since_settled) == 1 and self._settled_at > self.last_fault
        if not (is_up_to_date and self.is_calm):
            return
        for key in (key for key in hold.keys if key.principal):
            is_in_graph = self.actual.tenant.principal(key.principal).is_in_graph
            can_be_judged = is_in_graph or not self.desired.rules(key.scope).approvers
            can_be_judged = can_be_judged and not self.desired.lacks_approvers(key.scope)
            # Restoring a grant that needs no approval approves nothing for when it comes to.
            is_allowed = self.desired.rules(key.scope).privileged == "allow"
            needs_it = self.actual.is_privileged(key, self.desired) and not is_allowed
            has_terms = hold.reason == "privileged" or needs_it
            has_terms = has_terms and hold.reason not in _HELD_REMOVALS
            if can_be_judged and has_terms and self._has_stood(key):
                self.firmly_approved[key] = self.desired.wish(key)
                self._just_released.add(key)
                if hold.reason == "privileged":
                    self.approvals.bind(key)

    def rejected(self, hold):
        self.second_person.void(hold.id)
        for key in hold.keys:
            self._doubt_the_approval(key)

    def withdrawn(self, hold):
        self.second_person.void(hold.id)
        for key in self.approvals.withdraw(hold.id):
            self.firmly_approved.pop(key, None)

    def note_revoked(self, key):
        """The service may take it that somebody else has revoked the grant."""
        self.may_be_revoked.setdefault(key, self.clock())
        self.firmly_approved.pop(key, None)
        if not self.approvals.binding(key):
            self.approvals.unbind(key)

    def _has_stood(self, key):
        """Whether the grant is as it was when all had last settled."""
        # A change at that very instant may have come after the pass.
        return key not in self.changed_at or self.changed_at[key] < self._settled_at

    def _doubt_the_approval(self, key):
        self.firmly_approved.pop(key, None)
        self.approvals.unbind(key)

    def note_damage(self):
        self.may_be_damaged, self._ticks_since_damage = True, 0

    def ticked_cleanly(self, started):
        self._ticks_since_damage += 1
        self.second_person.release()
        self.hand_made.note()
        self.strict.note()
        self.leavers.note()
        self._earlier = [(desired, until) for desired, until in self._earlier if until > started]

    def grant_keys(self):
        """Every grant that is live or that a row names."""
        scopes, desired = self.actual.scopes(), self.desired
        named = (key for row in desired.grant_rows.values() for key in desired.keys_of(row, scopes))
        live = (key for key in self.picture.grants if key.type != "activation")
        return sorted({*named, *live})

    def look(self):
        """Catch up with the tenant, and give what it held before."""
        now, before, after = self.clock(), self.picture, self.actual.picture()
        self.picture = after
        for key in before.grants.keys() | after.grants.keys():
            old, new = before.grants.get(key), after.grants.get(key)
            if old is not new:
                if old and new and key.type != "activation":
                    was_known = key in self.owned_at and self._has_stood(key)
                    self.containment.note_replaced(key, old, new, was_known)
                    if self.actual.had_gap(new) and not self.actual.is_ours(new.made_by):
                        self.note_revoked(key)
                elif new and key.type != "activation":
                    self.containment.note_made_again(key, new)
                self.last_change = self.changed_at[key] = now
                if new is None:
                    self._note_gone(key, old)
                else:
                    self.spared_at.setdefault(key, now)
                    self.hand_made.note_change(key, new)
        if before.policies != after.policies or before.roles != after.roles:
            self.last_change = now
        return before

    def _note_gone(self, key, grant):
        was_owned = self.owned_when_gone[key] = self.owned_at.pop(key, None)
        self.approvals.note_gone(key, grant, was_owned)
        # Somebody else gave it another end, which may have come before a pass could see that.
        cut_short = was_owned and was_owned < grant.made and not self.actual.is_ours(grant.made_by)
        if grant.ended_why != "expired" or cut_short:
            self.firmly_approved.pop(key, None)
        # Unless the service sees the scope gone, it cannot tell that from a revocation.
        # Nor can it tell that a grant ran to its end, if the last list before that left it out.
        has_expired = grant.ended_why == "expired"
        left_out = has_expired and self.last_short_grant_list >= grant.end - SETTLES_IN
        # A privileged grant has to be seen in its last minutes, when the service may be asleep.
        # A role that can no longer be read at the scope counts as privileged.
        is_unread = self.actual.is_usable(key.scope) and not self.actual.can_assign(key)
        if left_out or (has_expired and (is_unread or self.may_be_privileged(key))):
            self.note_revoked(key)
        if grant.ended_why in ("scope deleted", "principal deleted") or cut_short or left_out:
            self.may_be_revoked.setdefault(key, self.clock())
        if grant.ended_why == "removed" and not self.actual.is_ours(grant.ended_by):
            self.may_be_revoked.setdefault(key, self.clock())
            if was_owned:
                self.revoked[key] = grant

    def after_step(self):
        now, desired, live = self.clock(), self.desired, self.picture.grants
        keys = self.grant_keys()
        self.may_own.update(
            key for key in keys if any(self._is_enforced_wish(key, m) for m in self.possible)
        )
        self._note_spared()
        self._note_inactive()
        self._note_first_passes()
        self.second_person.release()
        self.hand_made.after_step()
        self.strict.note()
        self.approvals.after_step()
        # The grants of a subscription that was cancelled count as new.
        for known in (self.firmly_approved, self.owned_at):
            for key in [key for key in known if not self.actual.is_usable(key.scope)]:
                del known[key]
        for key, grant in list(self.revoked.items()):
            if key in live or not self._is_still_contained(key, grant):
                del self.revoked[key]
                self.missed.discard(key)
        self.containment.after_step()
        self.leavers.after_step()
        if not self.is_settled:
            return
        self._since_settled, self._settled_at, self._just_released = [desired], now, set()
        if now > self.last_fault + HOUR and self._ticks_since_damage >= _TICKS_TO_REBUILD:
            self.may_be_damaged = False
        self.missed.update(k for k, g in self.revoked.items() if not g.end or g.end > now + MINUTE)
        self._declared = {key for key in keys if desired.wish(key).rows}
        self.looked_up = {(id_, row.name) for id_, row in desired.grant_rows.items()}
        knows_roles = now > self.last_short_list + HOUR
        for key in keys:
            kind = desired.wish(key).kind
            if kind == "ignore" and self.actual.is_usable(key.scope):
                # Ignoring a grant would keep it past an approved end, so that waits for approval.
                if not (key in live and self.approvals.may_have_ended(key, now + 1000 * DAY)):
                    self.may_own.discard(key)
            elif key in live and self._may_lack_approval(key):
                if self.may_seem_new(key):
                    self.owned_at.pop(key, None)
            elif key in live and not knows_roles and self.may_seem_new(key):
                # An unknown role counts as privileged, so the grant may count as hand-made for now.
                self.owned_at.pop(key, None)
            elif kind == "present" and key in live and desired.enforces(key.scope) and knows_roles:
                self.owned_at.setdefault(key, now)
        # A cancelled subscription is not planned, so it cannot see that its row works elsewhere.
        stranded = [key for key in live if not self.actual.is_usable(key.scope)]
        for id_, rows in list(self._moved.items()):
            waits = any(desired.speaks_of(row, key) for row in rows for key in stranded)
            if id_ not in desired.rows or (self._works(desired.rows[id_]) and not waits):
                del self._moved[id_]
        for id_ in list(self._unresolved):
            if id_ not in desired.rows or self._resolves(desired.rows[id_]):
                del self._unresolved[id_]

    def _may_lack_approval(self, key):
        """A row does not own a hand-made privileged grant until that is approved."""
        is_allowed = self.desired.rules(key.scope).privileged == "allow"
        if is_allowed and key not in self.kept_privileged:
            return False
        return key not in self.firmly_approved and self.may_be_hand_made(key)

    def _note_first_passes(self):
        """A grant is taken over if it kept its row from before that pass until all had settled."""
        desired, live = self.desired, self.picture.grants
        enforced = set(filter(desired.has_first_pass, self.actual.scopes()))
        declared = {
            (key, grant.name)
            for key, grant in live.items()
            if key.scope in enforced and desired.wish(key).kind in ("present", "ignore")
        }
        first = {(key, name) for key, name in declared if key.scope not in self._enforced_scopes}
        self._at_first_pass = (self._at_first_pass & declared) | first
        self._enforced_scopes |= enforced
        if self.is_settled:
            self.taken_over |= self._at_first_pass

    def _note_inactive(self):
        if "graph" in self.outages:
            return
        now, tenant = self.clock(), self.actual.tenant
        # What the directory says is kept for an hour.
        if now > max(self.last_change, self.last_fault) + HOUR:
            self.seen_inactive.clear()
        people = map(tenant.principal, self.actual.estate.users)
        self.seen_inactive.update(p.id for p in people if not (p.enabled and p.is_visible(now)))

    def _is_custom(self, row):
        estate = self.actual.estate
        return row.role not in estate.built_in and row.role not in estate.entra_roles

    def _resolves(self, row):
        actual, keys = self.actual, self.desired.keys_of(row, self.actual.scopes())
        found = all(actual.is_usable(key.scope) and actual.can_assign(key) for key in keys)
        found = found and (
            actual.role(row.role) and not actual.tenant.principal(row.principal).deleted
        )
        # A lookup that failed is tried again within the hour.
        return found and self.clock() >= max(self.last_change, self.last_fault) + HOUR

    def _works(self, row):
        keys = self.desired.keys_of(row, self.actual.scopes())
        fine = all(
            key in self.picture.grants and self.desired.wish(key).kind == "present" for key in keys
        )
        fine = fine and not self.desired.breaks_bounds(row, self.actual.scopes())
        return fine and self.hindered.isdisjoint(keys) and self.clock() >= self.last_change + HOUR

    def _is_still_contained(self, key, grant):
        now, wish = self.clock(), self.desired.wish(key)
        over = any(row.until and row.until <= now for row in wish.rows)
        if wish.rows and all(desired.wish(key).rows for desired in self.possible):
            self._rowless_at.pop(key, None)
        else:
            self._rowless_at.setdefault(key, now)
        forgotten = now >= self._rowless_at.get(key, now) + 29 * DAY
        withdrawn = any(row.state != "present" for row in wish.rows)
        return self.actual.is_usable(key.scope) and not (over or forgotten or withdrawn)

    def _note_spared(self):
        self.spared_at.update(dict.fromkeys(self._declared, self.clock()))

    def _is_enforced_wish(self, key, desired=None):
        desired = desired or self.desired
        is_wished = desired.wish(key).kind not in ("none", "ignore")
        return is_wished and self.may_enforce(desired, key.scope)
