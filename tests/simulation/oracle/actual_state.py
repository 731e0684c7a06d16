"""The tenant as it really is, in the oracle's words."""

from typing import NamedTuple

from tests.simulation.keys_and_times import PERMANENT, Key, is_entra, is_group, is_within, shard_of
from tests.simulation.rows import GRANTING

_MAXIMA = {"EligibleMax": "eligible", "ActiveMax": "active", "ActivationMax": "activation"}
_DEMANDS = {
    "RequireMfa": "MultiFactorAuthentication",
    "RequireJustification": "Justification",
    "RequireTicket": "Ticketing",
}
# The rule of Azure's that holds each column.
RULES = {
    "EligibleMax": "Expiration_Admin_Eligibility",
    "ActiveMax": "Expiration_Admin_Assignment",
    "ActivationMax": "Expiration_EndUser_Assignment",
    **dict.fromkeys(_DEMANDS, "Enablement_EndUser_Assignment"),
}


class Picture(NamedTuple):
    """Every grant and activation, edited policy and custom role, by Key."""

    grants: dict
    policies: dict
    roles: dict


def settings_of(policy):
    demands = policy.requires("activation")
    return {
        **{column: policy.maximum(type_) or PERMANENT for column, type_ in _MAXIMA.items()},
        **{column: demand in demands for column, demand in _DEMANDS.items()},
    }


def same_condition(one, other):
    return (one or "").split() == (other or "").split()


class ActualState:
    def __init__(self, estate):
        self.estate, self.tenant = estate, estate.tenant
        self._role_names, self._root = {}, estate.tenant.root.lower()
        self._role_names |= {role.id: name for name, role in estate.entra_roles.items()}

    def role_name(self, guid):
        """Also of a role that has since been deleted."""
        if guid not in self._role_names:
            try:
                self._role_names[guid] = self.estate.labels[guid] = self.tenant.role(guid).name
            except LookupError:
                return guid
        return self._role_names[guid]

    def names_of(self, name):
        """The name by which the oracle knows a role, and any that it was given since."""
        role = self.role(name)
        return [name, role.name] if role else [name]

    def labels_of(self, name):
        """What a card may call a role: its id too, if a short list has left the role out."""
        role = self.role(name)
        return [*self.names_of(name), role.id] if role else [name]

    def key_of(self, grant):
        return Key(grant.type, grant.scope, self.role_name(grant.role), grant.principal)

    def key_from(self, type_, scope, role, principal=""):
        scope = "" if type_ == "role" else scope.lower()
        return Key(type_, scope, self.role_name(role.lower()), principal.lower())

    def picture(self):
        tenant = self.tenant
        grants = (*tenant.grants(own=True), *tenant.activations())
        for group in self.estate.pim_groups:
            grants += tuple(tenant.grants(group, type="rbac"))
        return Picture(
            {self.key_of(g): g for g in grants if g.scope != self._root},
            {Key("policy", p.scope, self.role_name(p.role)): p for p in tenant.policies()},
            {Key("role", "", self.role_name(role.id)): role for role in tenant.custom_roles()},
        )

    def history(self):
        """Every version of every grant. Of groups, only those that rows can name count."""
        groups, every = self.estate.pim_groups, self.tenant.register.history.values()
        plain = (g for each in every for g in each if g.is_plain_in_group and g.scope in groups)
        return [*self.tenant.history(), *plain]

    def with_twins(self, key):
        """Every live grant with this key. The picture has only the one that was written last."""
        live = self.tenant.find(*key) if key.principal else None
        return self.tenant.register.with_key(live.key) if live else []

    def scopes(self):
        every = (*self.estate.scopes, *filter(None, [self.estate.home]))
        return [scope.lower() for scope in every if self.tenant.scope_exists(scope)]

    def role(self, name):
        if name in self.estate.entra_roles:
            return self.estate.entra_roles[name]
        try:
            return self.tenant.role(name)
        except LookupError:
            return None

    def can_assign(self, key):
        if is_entra(key.scope):
            return key.role in self.estate.roles_at(key.scope) and self._can_hold(key)
        role = self.role(key.role)
        return bool(role) and role.is_assignable_at(self.tenant.tree[key.scope])

    def _can_hold(self, key):
        """Only some groups hold directory roles, and those have no group as an active member."""
        tenant = self.tenant
        if key.principal != self.estate.team:
            return key.principal != self.estate.partner
        if not is_group(key.scope):
            return tenant.principal(key.principal).role_assignable
        group = tenant.principal(key.scope.rpartition("/")[2])
        return key.type == "eligible" or not group.role_assignable

    def had_gap(self, grant):
        """Whether Graph's lists left the grant out for a moment, after it was written."""
        is_rewritten = is_entra(grant.scope) and grant.made_how in ("AdminUpdate", "AdminExtend")
        return is_rewritten and bool(self.tenant.switches.graph_gap_after_write)

    def is_usable(self, scope):
        """It exists, and its subscription is not cancelled."""
        tenant = self.tenant
        return tenant.scope_exists(scope) and tenant.tree[shard_of(scope)].state == "Enabled"

    def is_locked(self, scope):
        return any(each.locked for each in self.tenant.tree[scope].lineage())

    def longest(self, key):
        """The longest term that the grant's policy allows, or None."""
        return self.tenant.policy(key.scope, key.role).maximum(key.type)

    def does_more_than_read(self, name):
        role = self.role(name)
        return bool(role) and any(not action.endswith("/read") for action in role.actions)

    def is_privileged(self, key, desired):
        is_strict = desired.rules(key.scope).profile == "strict"
        is_standing = key.type in ("active", "rbac") and key.principal != self.estate.robot
        if is_strict and is_standing and self.does_more_than_read(key.role):
            return True
        return self.is_privileged_under_any_profile(key, desired)

    def is_privileged_under_any_profile(self, key, desired):
        role, home = self.role(key.role), self.estate.home.lower()
        if role and role.allows(GRANTING):
            return True
        near_home = home and (desired.is_under(home, key.scope) or is_within(key.scope, home))
        listed = key.role in desired.rules(key.scope).privileged_roles
        return listed or bool(near_home and key.role != "Reader")

    def is_ours(self, caller):
        """The service, or the command."""
        return caller in (self.tenant.service_id, self.estate.operator)

    def is_infrastructure(self, principal):
        return principal in (self.tenant.service_id, self.tenant.ms_pim_id)
