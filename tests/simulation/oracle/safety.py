"""Judges each change that the service makes to the tenant, at the moment when it makes it."""

from datetime import timedelta
from fnmatch import fnmatchcase

from tests.simulation.keys_and_times import DAY, HOUR, MINUTE, MOST_SKEW, is_entra, shard_of
from tests.simulation.oracle import other_kind
from tests.simulation.oracle.actual_state import RULES, same_condition, settings_of
from tests.simulation.oracle.needs import difference, is_over, lead_time, outlasts
from tests.simulation.oracle.strict import weakens
from tests.simulation.rows import GRANTING
from tests.simulation.trace import BrokenPromise


class Safety:
    """Each `_against_*` method gives the first objection under one version of the tables."""

    def __init__(self, memory):
        self._memory, self._actual = memory, memory.actual
        # Unapproved writes that count towards a limit: when, the shard, which limit, as what.
        self._counted = []

    def _clock(self):
        """The time by the writer's own clock."""
        return self._memory.clock() + self._memory.skew

    def judge(self, key, old, new):
        memory = self._memory
        memory.second_person.release()
        if memory.paused and memory.knows_of_pause:
            raise BrokenPromise(4, f"{key} was changed during a pause.")
        if self._actual.is_infrastructure(key.principal):
            raise BrokenPromise(5, f"{key} was changed.")
        if key.type == "activation":
            self._judge_activation(key, old)
            return
        if key.is_read_only:
            # A removal is aimed at the slot, which somebody may have just filled.
            if not (new is None and memory.just_changed(key.rival)):
                raise BrokenPromise(5, f"{key} was changed, though PIM did not make it.")
            return
        if key.principal and not new and old.ended_why == "displaced":
            other_kind.judge_displacing(memory, key)
            return
        if key.principal and not old and other_kind.is_put_back(memory, key, new):
            return
        if key.principal and not old and new.made_how in ("AdminAssign", "PUT") and memory.is_calm:
            memory.approvals.note_made_anew(key)
        against = {"policy": self._against_policy, "role": self._against_role}.get(
            key.type, self._against_grant if new else self._against_removal
        )
        objections = [against(desired, key, old, new) for desired in memory.possible]
        if all(objections):
            promise, why = objections[0]
            verb = "removed" if new is None else "changed" if old else "made"
            raise BrokenPromise(promise, f"{key} was {verb}, but {why}.")
        if key.principal:
            self._count(key, old, new)
            memory.containment.after_write(key)

    def judge_refused_removal(self, key):
        """Graph keeps a last admin and a plain holder by itself. We must not count on that."""
        memory, live = self._memory, self._memory.picture.grants
        if key in live and self._was_last_owner(key):
            raise BrokenPromise(5, f"The removal of {key} was sent, though it is the last one.")
        if key.rival in live and not memory.just_changed(key):
            raise BrokenPromise(5, f"A removal was sent for {key.rival}, which PIM did not make.")

    def unspared_since(self, key, removed):
        """When a removed grant's Grace may have begun. No row spares one that is hand-made."""
        memory, now = self._memory, self._clock()
        if any(self._is_pruned_as_hand_made(each, key, removed, now) for each in memory.possible):
            return min(memory.spared_at[key], self._seems_made(key, removed))
        return memory.spared_at[key]

    def _judge_activation(self, key, old):
        # Azure may drop activations at a renewal. And AdminRemove takes whatever is in the slot,
        # so one made since the lists were read cannot be spared.
        raced = self._memory.just_changed(key._replace(type="active"))
        if old is None or not (old.ended_why == "dropped" or raced):
            raise BrokenPromise(5, f"{key} was touched.")

    def _against_grant(self, desired, key, old, new):
        wish, now = desired.wish(key), self._clock()
        rows = [row for row in wish.rows if row.state == "present"]
        if wish.kind in ("absent", "ignore"):
            rows = []
        # A row that has moved away keeps what it had, and gains nothing.
        earlier = self._memory.lingering(
            key, desired, moved=bool(old) or self._has_just_lapsed(key)
        )
        rows += (row for row in earlier if row.state == "present")
        if not rows:
            return 4, f"its row says {wish.kind}" if wish.rows else "no row declares it"
        if not self._memory.may_enforce(desired, key.scope):
            return 4, "its scope is only observed"
        aimed_at = old or self._just_gone(key, new)
        objections = [
            _against_terms(row, new, now, self._kept_unseen(old))
            or (None if _is_cut(row, aimed_at, new) else self._against_privilege(desired, key, row))
            or (self._against_update(desired, key, row, old, new) if old else None)
            for row in rows
        ]
        if all(objections):
            return objections[0]
        is_new_access = not old and not self._has_just_lapsed(key) and new.made_how != "AdminUpdate"
        if is_new_access and desired.lacks_approvers(key.scope):
            return 9, "its scope lacks Approvers"
        undone = self._memory.containment.against(desired, key, new, is_new_access)
        return undone or (None if old else self._against_restoring(desired, key))

    def _kept_unseen(self, old):
        """The condition that somebody added too late for the pass to see, if Azure keeps it."""
        actual = self._actual
        if not old or actual.is_ours(old.made_by):
            return None
        is_unseen = self._clock() <= old.made + self._memory.blind_spot
        is_kept = actual.tenant.switches.omitted_condition == "keep"
        return old.condition if is_unseen and is_kept else None

    def _just_gone(self, key, new):
        """The grant that an update has made anew, if it went too late for the service to see."""
        versions = self._actual.tenant.history(*key)
        if new.made_how != "AdminUpdate" or len(versions) < 2:
            return None
        return versions[-2] if new.made <= versions[-2].ended + self._memory.blind_spot else None

    def _has_just_lapsed(self, key):
        versions = self._actual.tenant.history(*key)
        return len(versions) > 1 and versions[-2].ended_why == "expired"

    def _against_privilege(self, desired, key, row):
        setting, role = desired.rules(key.scope).privileged, self._actual.role(key.role)
        # Roles are read again hourly, and another shard may have just edited this one.
        just_edited = role.custom and self._clock() < role.updated + HOUR + MINUTE
        if setting == "allow" or just_edited or not self._actual.is_privileged(key, desired):
            return None
        is_only_standing = not self._actual.is_privileged_under_any_profile(key, desired)
        if is_only_standing and self._memory.strict.goes_on(key, row):
            return None
        if setting == "deny":
            return 4, "it is privileged, and that is denied here"
        return self._against_approval(key, row)

    def _against_approval(self, key, row):
        approvals = self._memory.approvals[key]
        if any(not each.ended and each.covers(row) for each in self._approvals_since_revoked(key)):
            return None
        if any(each.covers(row) for each in self._memory.second_person.waiting.get(key, ())):
            return 9, "it is privileged, and no second person approved it"
        for each in reversed(approvals):
            if each.covers(row):
                return 9, each.ended or "its approval ended when it was revoked"
        if approvals:
            return 9, "its row asks for more than was approved"
        return 4, "it is privileged, and nobody approved these terms"

    def _approvals_since_revoked(self, key):
        memory = self._memory
        since = memory.revoked[key].ended if key in memory.missed else None
        return [each for each in memory.approvals[key] if not since or each.at >= since]

    def _against_restoring(self, desired, key):
        memory = self._memory
        if key not in memory.revoked or not memory.containment.holds_revoked(key, desired):
            return None
        revoked = memory.revoked[key]
        lapsed_unseen = key not in memory.missed and revoked.end and revoked.end <= self._clock()
        if lapsed_unseen and memory.surely_needs_approval(key):
            # A privileged one has run out only if it was seen in its last 20 minutes.
            lapsed_unseen = revoked.ended + memory.blind_spot >= revoked.end - 20 * MINUTE
        approved = any(each.at >= revoked.ended for each in memory.approvals[key])
        # AdminUpdate creates what is missing, and Azure may still have been listing the grant.
        unseen = self._clock() <= revoked.ended + memory.blind_spot
        if approved or lapsed_unseen or (unseen and self._was_an_update(key)):
            return None
        return 4, "somebody had revoked it, and nobody approved its return"

    def _was_an_update(self, key):
        grant = self._memory.picture.grants[key]
        return grant.made_how == "AdminUpdate" or grant.name == self._memory.revoked[key].name

    def _against_update(self, desired, key, row, old, new):
        now, rules = self._clock(), desired.rules(key.scope)
        # Azure may still be listing the grant as it was before somebody else changed it.
        if not self._actual.is_ours(old.made_by) and now <= old.made + self._memory.blind_spot:
            return None
        cut = new.end and row.until and (old.end is None or new.end < old.end - MINUTE)
        if cut and key.principal in rules.protected and difference(row, old, now) == "until":
            return 5, "that cuts a Protected principal's access short"
        if old.end is None and new.end and not (row.until or isinstance(row.duration, timedelta)):
            return 1, "it had no end, and its row sets none"
        soon = now + MINUTE
        aged = rules.renew_after != "off" and soon >= old.made + rules.renew_after
        if is_entra(key.scope):
            aged = aged and old.end and new.made_how == "AdminExtend"
        ending = old.end and soon >= old.end - lead_time(row, None)
        lasting = row.duration == "permanent" and old.end and not new.end
        due = key.type != "rbac" and (aged or ending or lasting)
        if due or difference(row, old, now) or self._memory.containment.may_be_restored(key, old):
            return None
        return 2, f"nothing was due: the last request is of {old.made:%b %d %H:%M}"

    def _against_removal(self, desired, key, old, _):
        memory, wish, now = self._memory, desired.wish(key), self._clock()
        if not self._memory.may_enforce(desired, key.scope):
            return 3, "its scope is only observed"
        if key.principal in desired.rules(key.scope).protected:
            return 5, "the principal is Protected"
        if self._was_last_owner(key):
            return 5, "it was the last Owner"
        if wish.kind == "absent" or (wish.kind != "ignore" and self._asked(desired, key, now)):
            return None
        # A removal is aimed at the slot, which somebody may have just filled with the other kind.
        if key.rival and memory.just_changed(key.rival) and memory.just_changed(key):
            return None
        if self._has_overstayed(key, now):
            return None
        if wish.rows and self._is_pruned_as_hand_made(desired, key, old, now):
            return None
        if wish.rows:
            return 1 if wish.kind == "present" else 3, "a row declares it"
        # Where the other kind's rows disagree on terms, those in force go on, also through a swap.
        wanted = key.rival and {row.state for row in desired.wish(key.rival).rows} == {"present"}
        if wanted and memory.approvals[key.rival]:
            return None
        return self._against_unasked_removal(desired, key, now, old)

    def _is_pruned_as_hand_made(self, desired, key, old, now):
        """A row does not keep a privileged grant that somebody else made, with no approval."""
        memory, actual, rules = self._memory, self._actual, desired.rules(key.scope)
        versions = [each for each in actual.tenant.history(*key) if each.name == old.name]
        if any(actual.is_ours(each.made_by) for each in versions):
            return False
        is_privileged = actual.is_privileged(key, desired) or memory.strict.may_be_standing(key)
        needs_approval = rules.privileged != "allow" and is_privileged
        return (
            (needs_approval or key in memory.kept_privileged)
            and (key, old.name) not in memory.taken_over
            and memory.firmly_approved.get(key) != desired.wish(key)
            and rules.undeclared == "remove"
            # Graph gives a changed grant a new name, and its Grace runs on.
            and now >= min(versions[0].made, self._seems_made(key, old)) + rules.grace - MOST_SKEW
        )

    def _seems_made(self, key, grant):
        """When the grant was made, or the one that it followed before a pass could miss that."""
        made = min(grant.made, grant.first_made)
        for earlier in reversed(self._actual.tenant.history(*key)):
            if earlier.made < made <= (earlier.ended or made) + self._memory.blind_spot:
                made = min(earlier.made, earlier.first_made)
        return made

    def _has_overstayed(self, key, now):
        """A privileged grant ends at the Until that was approved, whatever its row says since."""
        return self._memory.approvals.may_have_ended(key, now)

    def _asked(self, desired, key, now):
        rows = [*desired.wish(key).rows, *self._memory.lingering(key, desired)]
        return any(row.state == "absent" or is_over(row, now) for row in rows)

    def _against_unasked_removal(self, desired, key, now, old):
        memory, estate, rules = self._memory, self._actual.estate, desired.rules(key.scope)
        prunable = rules.undeclared == "remove" and key.principal not in estate.never_pruned
        person = self._actual.tenant.principal(key.principal)
        if not (prunable or key in memory.may_own):
            return 3, "it was never owned, and is not to be pruned"
        # A command whose clock is a little slow dates its announcement too early.
        early = MOST_SKEW if "wrong clock" in memory.happened else timedelta()
        # No row has spared a hand-made grant, so its Grace runs from when it was made.
        had_grace = self._is_pruned_as_hand_made(desired, key, old, now)
        if not had_grace and now < memory.spared_at[key] + rules.grace - early:
            return 3, "Grace had not passed"
        if desired.blocks_removals_in(shard_of(key.scope)):
            return 3, "an invalid row may have been meant to declare it"
        if desired.is_empty and not memory.approvals[key]:
            return 3, "Assignments is empty, and nobody approved"
        if memory.outages.get("table") in ("Assignments", "Scopes") and memory.knows_of_outage:
            return 3, "a table cannot be read"
        # What the directory says is kept for an hour.
        if estate.has_graph and person.is_restorable(now) and now > person.deleted + HOUR:
            return 3, "its deleted principal can still be restored"
        return None

    def _was_last_owner(self, key):
        if not key.is_of_a_kept_role or key.type == "eligible":
            return False
        memory, actual = self._memory, self._actual

        def is_owner(other):
            return other.type in ("active", "rbac") and other[1:3] == key[1:3] and other != key

        left = any(map(is_owner, memory.picture.grants))
        gone_unseen = any(
            memory.just_changed(other)
            and not actual.is_ours(actual.tenant.history(*other)[-1].ended_by)
            for other in filter(is_owner, memory.changed_at)
        )
        return not left and not gone_unseen

    def _count(self, key, old, new):
        memory, now = self._memory, self._clock()
        approved = memory.approvals[key] or (key.rival and memory.approvals[key.rival])
        kinds = {desired.wish(key).kind for desired in memory.possible}
        if new and not old and not self._has_just_lapsed(key) and new.made_how != "AdminUpdate":
            limit, thing = "max_grants", key
        elif not new and kinds in ({"none"}, {"absent"}):
            limit, thing = "max_removals", key if kinds == {"none"} else key.principal
        else:
            return
        if approved:
            return
        # Removals that rows ask for count by principal, and apart from the others.
        place = (shard_of(key.scope), limit, thing is key)
        self._counted.append((now, place, thing))
        recent = {t for at, p, t in self._counted if p == place and at > now - DAY + HOUR}
        most = max(getattr(desired.rules(key.scope), limit) for desired in memory.possible)
        if len(recent) > most:
            promise = 4 if new else 3
            raise BrokenPromise(promise, f"{key} makes {len(recent)} in a day; {limit} is {most}.")

    def _against_policy(self, desired, key, old, new):
        wanted, before, after = desired.policy(key), settings_of(old), settings_of(new)
        if not self._memory.may_enforce(desired, key.scope):
            return 4, "its scope is only observed"
        for column, value in after.items():
            if value != before[column] and value != wanted.get(column):
                return 4, f"no row asks for {column} to be {value}"
        touched = {id_ for id_, rule in old.rules.items() if new.rules.get(id_) != rule}
        if stray := touched - {RULES[column] for column in wanted}:
            return 4, f"no row speaks of {min(stray)}"
        is_held = desired.rules(key.scope).profile == "strict" and weakens(before, after)
        # The write is judged by the policy as it was read, up to an hour ago.
        is_known = self._clock() > self._memory.policy_edited_at + HOUR + MINUTE
        if is_held and is_known and not self._memory.approvals[key]:
            return 4, "that weakens it under strict, and nobody approved"
        return (2, "it already matched") if before == after else None

    def _against_role(self, desired, key, old, new):
        row, approvals = desired.role(key.role), self._memory.approvals[key]
        if row is None or not desired.enforces(row.scope.lower()):
            return 4 if new else 3, "no enforced row speaks of it"
        if new is None:
            return None if row.state == "absent" else (3, "its row says present")
        if row.state == "absent" or set(new.actions) != set(row.actions):
            return 4, "its row says otherwise"
        if old and old.id != new.id:
            return 1, "it was replaced, and not changed in place"
        if old and set(old.actions) == set(new.actions):
            # Where a list left the role out, writing it again under its own GUID changes nothing.
            unlisted = self._clock() < self._memory.last_short_list + HOUR
            return None if unlisted else (2, "it already matched")
        setting = desired.rules(row.scope.lower()).privileged
        if any(fnmatchcase(GRANTING, action) for action in new.actions) and setting != "allow":
            seen = (version.role(key.role) for each in approvals for version in each.versions)
            if setting == "deny" or row not in seen:
                return 4, "it can grant access, and nobody approved that"
        return None


def _is_cut(row, old, new):
    """Bringing the end forward to Until counts as a removal, which needs no approval."""
    shortened = old and new.end and row.until and outlasts(old, row.until)
    return shortened and same_condition(old.condition, new.condition)


def _against_terms(row, grant, now, kept_condition):
    if row.start and now < row.start:
        return 4, "its Start has not come"
    if is_over(row, now - 3 * MINUTE):
        return 4, "its Until has passed"
    allowed = (row.condition, row.condition or kept_condition)
    if not any(same_condition(each, grant.condition) for each in allowed):
        return 4, f"with the condition {grant.condition}, not {row.condition or None}"
    by_duration = now + row.duration if isinstance(row.duration, timedelta) else None
    latest = min(filter(None, (row.until, by_duration)), default=None)
    if grant.type != "rbac" and latest and (grant.end is None or grant.end > latest):
        return 4, f"it ends {grant.end or 'never'}, and must by {latest}"
    return None
