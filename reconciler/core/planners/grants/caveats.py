"""Keeps a verdict from saying that all is well where the row cannot have done what was meant.

An `absent` row may have missed its mark: its scope is gone, its object id was never found, or the
principal has the role with no row, under another Type or at a wider scope.
"""

from collections import defaultdict
from datetime import datetime
from functools import cached_property

from msgspec.structs import replace

from reconciler.core.ids import RowId
from reconciler.core.planners.grants.declared import Declarations
from reconciler.core.planners.grants.model import DeclaredGrant, GrantCase
from reconciler.core.planners.resolver import Resolver
from reconciler.core.planners.roles.definitions import cannot_be_activated
from reconciler.core.reasons import Reason, Status, explained
from reconciler.core.scopes.arm import is_management_group
from reconciler.core.scopes.paths import contains, is_pattern
from reconciler.core.state.changes import Verdict, decide_all
from reconciler.core.state.facts import CannotPlan, KnownFacts, NotReadYet
from reconciler.core.state.listing import Listing, LiveGrant
from reconciler.core.tables.rules import RulesByScope


class Caveats:
    """Qualifies the verdicts on one shard's declared grants. It starts and stops no change."""

    def __init__(
        self, listing: Listing, declarations: Declarations, resolver: Resolver, facts: KnownFacts
    ) -> None:
        self._listing, self._declarations = listing, declarations
        self._resolver, self._facts = resolver, facts

    def add_to(self, verdict: Verdict, case: GrantCase, declared: DeclaredGrant) -> Verdict:
        if declared.state == "present":
            return self._warn_if_unusable(self._tell_if_left_behind(verdict, case, declared))
        if case.live or verdict.status.state != "ok" or declared.row.is_leaver:
            return verdict
        doubt = self._missing_scope(case, declared)
        if declared.state == "absent":
            doubt = doubt or self._missing_principal(declared) or self._near_miss(case)
        return verdict.with_status(doubt) if doubt else verdict

    def _tell_if_left_behind(
        self, verdict: Verdict, case: GrantCase, declared: DeclaredGrant
    ) -> Verdict:
        """The verdict on a privileged grant that only rows which have moved away keep going."""
        is_left_behind = self._declarations.moved.issuperset(declared.rows)
        if not (is_left_behind and case.privilege.needs_approval and verdict.status.state == "ok"):
            return verdict
        what = (
            f"Row {declared.rows[0]} has moved to another scope, and no longer declares this "
            "privileged grant. It is kept and renewed until that row works there."
        )
        return verdict.with_status(explained(Reason.REMOVAL_BLOCKED, what))

    def _warn_if_unusable(self, verdict: Verdict) -> Verdict:
        key, change = verdict.key, verdict.change
        if not is_management_group(key.scope):
            return verdict
        try:
            role = self._facts.roles().by_id.get(key.role)
        except CannotPlan:
            return verdict
        if not cannot_be_activated(key, role):
            return verdict
        warning = explained(Reason.CANNOT_ACTIVATE).message
        if change and change.action != "remove":
            return replace(verdict, change=replace(change, warnings=(*change.warnings, warning)))
        if verdict.status.state != "ok":
            return verdict
        message = f"{verdict.status.message} {warning}"
        return verdict.with_status(Status(Reason.CANNOT_ACTIVATE, message))

    def _missing_scope(self, case: GrantCase, declared: DeclaredGrant) -> Status | None:
        if is_pattern(declared.row.scope):
            return None
        what = f"{case.scope} does not exist."
        return _if_gone(self._resolver, case.key.scope, what, case.record.missing_since)

    def _missing_principal(self, declared: DeclaredGrant) -> Status | None:
        object_id = self._declarations.nobody.get(declared.rows[0])
        return nobody_has(object_id) if object_id else None

    def _near_miss(self, case: GrantCase) -> Status | None:
        """The status where the same access stays, under another Type or from a wider Scope."""
        key = case.key
        for live in self._undeclared[key.principal]:
            if live.key.role == key.role and contains(live.key.scope, key.scope):
                return Status(
                    Reason.NOT_FOUND,
                    f"Azure has no such {key.type} grant, but the principal has the role as "
                    f"{live.key.type} at {live.scope}, and that stays. To remove it, correct Type "
                    "or Scope; to keep it, give it a row.",
                )
        return None

    @cached_property
    def _undeclared(self) -> dict[str, list[LiveGrant]]:
        """The live grants that no row speaks of, by principal."""
        found = defaultdict(list)
        for key in sorted(self._listing.grants.keys() - self._declarations.grants.keys()):
            found[key.principal].append(self._listing.grants[key])
        return found


def nobody_has(object_id: str) -> Status:
    """The status of an absent row whose object id is neither in the directory nor in a grant."""
    what = f"Nobody in the directory has the id {object_id}, and no grant was found for it."
    cure = "Unless the principal was deleted, check that this is its object id."
    return Status(Reason.NOT_FOUND, f"{what} {cure}")


def rules_without_a_scope(rules_by_scope: RulesByScope, resolver: Resolver) -> dict[RowId, Status]:
    """The status of each `Scopes` row for a resource group that does not exist."""
    inside = rules_by_scope.scopes_inside

    def check(scope: str) -> Status | None:
        return _if_gone(resolver, scope, f"{scope} does not exist, so these rules do nothing.")

    statuses = dict(zip(inside, list(decide_all(check, inside)), strict=True))
    return {
        row_id: status
        for row_id, scope in rules_by_scope.scope_of.items()
        if (status := statuses.get(scope))
    }


def _if_gone(
    resolver: Resolver, scope: str, what: str, since: datetime | None = None
) -> Status | None:
    """The status for a scope that does not exist, or that has not been read yet."""
    try:
        return explained(Reason.SCOPE_GONE, what) if resolver.is_gone(scope, since) else None
    except NotReadYet as waiting:
        return waiting.status
