"""The keys, row ids and spans of time that every part of the simulation uses."""

from datetime import timedelta
from typing import NamedTuple

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
PERMANENT = "permanent"
# No list is ever further behind than this; Azure documents ten minutes.
STALEST = 10 * MINUTE
# A command acts on its own clock if that is no further from Azure's.
MOST_SKEW = 5 * MINUTE
DIRECTORY, ALL_GROUPS = "/directory", "/groups"
GLOBAL_ADMINISTRATOR = "Global Administrator"


class Key(NamedTuple):
    """A grant, a policy or a role. Roles go by name, since a new one has no GUID yet."""

    type: str
    scope: str
    role: str
    principal: str = ""

    def __str__(self):
        whose = f" for {self.principal}" if self.principal else ""
        return f"{self.type} {self.role}{whose}" + (f" at {self.scope}" if self.scope else "")

    @property
    def other_kind(self):
        """The active grant for an eligible one, and the reverse."""
        other = {"eligible": "active", "active": "eligible"}.get(self.type)
        return other and self._replace(type=other)

    @property
    def rival(self):
        """The grant that wants the same slot in Azure."""
        other = {"active": "rbac", "rbac": "active"}.get(self.type)
        return other and self._replace(type=other)

    @property
    def policy(self):
        """The policy that governs the grant. In Entra that is its shard's."""
        scope = shard_of(self.scope) if is_entra(self.scope) else self.scope
        return Key("policy", scope, self.role)

    @property
    def is_read_only(self):
        """Whether it is a role assignment, member or owner in Entra that PIM did not make."""
        return self.type == "rbac" and is_entra(self.scope)

    @property
    def is_of_a_kept_role(self):
        """Whether somebody must be left with its role at its scope."""
        if is_entra(self.scope):
            return self.type != "eligible" and self.role in (GLOBAL_ADMINISTRATOR, "owner")
        return self.role == "Owner" and is_subscription(self.scope)


class RowId(NamedTuple):
    table: str
    partition: str
    row: str

    def __str__(self):
        return f"{self.table} {self.partition}/{self.row}"


def is_entra(scope):
    return scope.startswith((DIRECTORY, ALL_GROUPS))


def is_group(scope):
    return scope.startswith(f"{ALL_GROUPS}/")


def shard_of(scope):
    if scope.startswith(DIRECTORY):
        return DIRECTORY
    parts = scope.lower().split("/")
    return "/".join(parts[:3] if parts[1:2] == ["subscriptions"] else parts)


def is_subscription(scope):
    return scope.startswith("/subscriptions/") and scope.count("/") == 2


def is_within(scope, outer):
    return f"{scope}/".startswith(f"{outer}/")
