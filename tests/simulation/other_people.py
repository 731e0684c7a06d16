"""What other people do in Azure, knowing nothing of the tables."""

from contextlib import suppress
from itertools import count

from tests.simulation.estate import BUILT_IN, CONDITIONS
from tests.simulation.keys_and_times import DAY, HOUR, MINUTE, Key
from tests.simulation.rows import GrantRow

TIME_LEFT = (None, 30 * MINUTE, 10 * DAY, 50 * DAY, 170 * DAY)


def _is_akin(key, focus):
    return key[1:] == focus[1:]


class OtherPeople:
    WEIGHTS = (
        ("grant_by_hand", 8),
        ("grant_to_everybody", 1),
        ("grant_the_other_kind", 5),
        ("change_a_grant", 3),
        ("revoke", 9),
        ("activate", 6),
        ("add_a_resource_group", 3),
        ("delete_a_resource_group", 2),
        ("move_a_subscription", 2),
        ("cancel_a_subscription", 1),
        ("lock_a_scope", 1),
        ("delete_a_user", 2),
        ("disable_a_user", 1),
        ("hire_a_user", 2),
        ("give_a_name_to_another", 2),
        ("edit_a_policy", 2),
        ("edit_a_role", 1),
        ("rename_a_role", 2),
    )

    def __init__(self, run):
        self._run, self._estate, self._tenant = run, run.estate, run.estate.tenant
        self._pick, self._generator, self._numbers = run.random.choice, run.generator, count(1)

    def some_grant(self):
        keys = [
            key
            for key in self._run.memory.picture.grants
            if key.type != "activation" and not self._run.actual.is_infrastructure(key.principal)
        ]
        return self._run.aim(keys, _is_akin) if keys else None

    def grant_long_ago(self, row):
        made = self._run.clock() - self._pick([3 * DAY, 39 * DAY, 200 * DAY])
        self._grant(Key(row.type, row.scope, row.role, row.principal), row.condition, made)

    def grant_as_in(self, row):
        self._grant(Key(row.type, row.scope, row.role, row.principal), row.condition)

    def grant_by_hand(self):
        row, focus = self._generator.grant(), self._run.focus
        keys = [Key(row.type, row.scope, row.role, row.principal)] * 3
        if focus and focus.principal:
            keys += (focus, focus.rival or focus)
        self._grant(self._pick(keys), "")

    def grant_to_everybody(self):
        scope = self._pick(self._estate.scopes)
        for principal in self._estate.principals:
            self._grant(Key("rbac", scope, "Reader", principal), "")

    def grant_the_other_kind(self):
        if (key := self.some_grant()) and key.other_kind:
            self._grant(key.other_kind, "")

    def change_a_grant(self):
        if key := self.some_grant():
            self._grant(key, self._pick(["", *CONDITIONS]))

    def revoke(self):
        if key := self.some_grant():
            self._say(f"revokes {key}")
            self._tenant.revoke(*key)

    def activate(self):
        eligible = [key for key in self._run.memory.picture.grants if key.type == "eligible"]
        if eligible:
            key = self._run.aim(eligible, _is_akin)
            user = self._estate.users[0] if key.principal == self._estate.team else key.principal
            with suppress(LookupError, ValueError):
                self._tenant.activate(key.scope, key.role, user, self._pick([HOUR, 8 * HOUR]))
                self._say(f"{user} activates {key}")

    def add_a_resource_group(self):
        subscription = self._pick(self._estate.subscriptions)
        name = f"Pool{next(self._numbers)}-vdi"
        self._estate.groups.append(group := self._tenant.add_resource_group(subscription, name))
        self._say(f"makes {group}")

    def delete_a_resource_group(self):
        if self._tenant.scope_exists(group := self._pick(self._estate.groups)):
            self._say(f"deletes {group}")
            self._tenant.delete_scope(group)
            self._undo("make_the_group_again", lambda: self._tenant.restore_scope(group))

    def move_a_subscription(self):
        subscription = self._pick(self._estate.subscriptions)
        self._move(subscription, self._estate.lab)
        self._undo("move_it_back", lambda: self._move(subscription, self._estate.corp))

    def cancel_a_subscription(self):
        self._say(f"cancels {(subscription := self._estate.subscriptions[-1])}")
        self._tenant.cancel_subscription(subscription)
        self._run.memory.happened.add("lost its place")
        self._undo("enable_the_subscription", lambda: self._tenant.restore_scope(subscription))

    def lock_a_scope(self):
        self._tenant.lock(self._estate.prod)
        self._undo("lift_the_lock", lambda: self._tenant.unlock(self._estate.prod))

    def delete_a_user(self):
        if self._names_are_pinned(user := self._pick(self._estate.users)):
            self._say(f"deletes {user}")
            self._tenant.delete_principal(user)

            def restore():
                with suppress(LookupError):
                    self._tenant.restore_principal(user)

            self._undo("restore_the_user", restore)

    def disable_a_user(self):
        self._say(f"disables {(user := self._pick(self._estate.users))}")
        self._tenant.disable_principal(user)
        self._undo("enable_the_user", lambda: self._tenant.disable_principal(user, False))

    def hire_a_user(self):
        """The row comes before Azure can see the user."""
        wait = self._pick([5 * MINUTE, 40 * MINUTE])
        user = self._estate.add_user(f"hire-{next(self._numbers)}", visible_after=wait)
        self._estate.users.append(user)
        self._run.tables.add(self._generator.for_principal(self._generator.grant(), user))

    def give_a_name_to_another(self):
        estate, user = self._estate, self._pick(self._estate.users)
        if self._names_are_pinned(user):
            number, name = next(self._numbers), estate.names[user]
            estate.names[user] = f"renamed-{number}@example.com"
            self._tenant.rename_principal(user, estate.names[user])
            self._tenant.rename_principal(estate.add_user(f"namesake-{number}"), name)
            self._say(f"{name} no longer means {user}")

    def edit_a_policy(self):
        key = self.some_grant()
        if key and key.role in BUILT_IN:
            self._set_a_maximum(key)

    def edit_a_role(self):
        for role in self._tenant.custom_roles()[:1]:
            self._say(f"edits {role.name}")
            actions = ["Microsoft.Network/*/read"]
            self._tenant.add_custom_role(role.name, role.assignable_scopes, actions, id=role.id)

    def rename_a_role(self):
        """Microsoft does. Rows whose names have been resolved keep the old one, even in edits."""
        tables, memory = self._run.tables, self._run.memory
        if memory.is_settled and not (tables.invalid or tables.renamed or memory.paused):
            used = [tables.rows[id_].role for id_ in tables.ids(GrantRow)]
            role = self._pick([r for r in used if r in ("Reader", "Contributor")] or ["Reader"])
            self._say(f"renames {self._run.actual.role_name(self._estate.built_in[role])}")
            tables.before_renaming(role)
            self._tenant.rename_role(role, f"Classic {role}")

    def _grant(self, key, condition, made=None):
        actual, key = self._run.actual, key._replace(scope=key.scope.lower())
        if not actual.is_usable(key.scope) or not actual.can_assign(key):
            return
        left = None if key.type == "rbac" else self._pick(TIME_LEFT)
        end = left and self._run.clock() + left
        with suppress(ValueError):
            is_new = not self._tenant.find(*key)
            grant = self._tenant.grant(*key, end=end, condition=condition or None, made=made)
            self._say(f"grants {key}, ending in {left}, condition {condition or None}")
            if is_new and key.type == "rbac" and self._run.random.random() < 0.3:
                twin = self._tenant.add_twin(grant, condition=self._pick([None, CONDITIONS[0]]))
                self._say(f"and a twin of it, condition {twin.condition}")

    def _set_a_maximum(self, key):
        name = self._pick(["eligible_max", "active_max"])
        limit = self._pick(["permanent", 30 * DAY, 60 * DAY])
        self._say(f"sets {name} of {key.role} at {key.scope} to {limit}")
        self._tenant.set_policy(key.scope, key.role, **{name: limit})
        memory = self._run.memory
        memory.policy_edited_at = self._run.clock()
        if limit == "permanent":
            edited = (name.removesuffix("_max"), key.scope.lower(), key.role)
            memory.allowed_no_end_at[edited] = self._run.clock()

    def _move(self, subscription, parent):
        self._say(f"moves {subscription} to {parent}")
        self._tenant.move_scope(subscription, parent)
        self._estate.parents[subscription.lower()] = parent.lower()
        self._run.memory.happened.add("moved")
        self._run.tables.publish()

    def _names_are_pinned(self, user):
        """Before that, a name means whoever has it when it is first looked up."""
        memory = self._run.memory
        naming = [i for i, r in memory.desired.grant_rows.items() if r.principal == user and r.name]
        return len(memory.possible) == 1 and all(map(self._run.is_resolved, naming))

    def _undo(self, name, deed):
        deed.__name__ = name
        self._run.later(self._pick([30 * MINUTE, 2 * DAY, 12 * DAY, 35 * DAY]), "others", deed)

    def _say(self, text):
        self._run.trace.say("others", f"  {text}")
