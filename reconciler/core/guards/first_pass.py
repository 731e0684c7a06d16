"""Tells when a scope has its first enforced pass, at which its rows take over what is there.

A ledger of release 0.1.0 knows of no such pass, so the upgrade counts as one.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import TypeVar

from reconciler.core.guards.context import GuardContext
from reconciler.core.planners.grants.model import GrantCase
from reconciler.core.scopes.kinds import kind_of
from reconciler.core.state.privileges import FirstPasses, UnresolvedRow
from reconciler.core.tables.snapshot import Row, version_of

_T = TypeVar("_T")


class FirstPassTracker:
    """Compares the scopes that are enforced now with those that have been before."""

    def __init__(self, before: FirstPasses, context: GuardContext) -> None:
        self._before, self._context = before, context
        self._shard = context.snapshot.shard
        self._rows = {row.id: row for row in context.snapshot.rows}
        self._principals = {key.principal for key in context.declarations.grants}

    def is_first(self, scope: str) -> bool:
        """Whether this pass is the scope's first enforced one."""
        rules = self._context.rules_by_scope.at(scope)
        has_been = self._look_up(self._before.enforced, scope)
        return rules.enforced and rules.has_first_pass and not has_been

    def may_have_row(self, case: GrantCase) -> bool:
        """Whether a row names the grant's principal, or cannot be resolved and so might."""
        return case.key.principal in self._principals or bool(self._context.declarations.problems)

    def unresolved_at(self, case: GrantCase) -> datetime | None:
        """The time of the scope's first pass, if that could not resolve a row of the grant.

        The row must stand as it did then.
        """
        first_pass = self._look_up(self._before.unresolved_at, case.key.scope)
        for row_id in case.declared.rows if case.declared else ():
            known = self._as_known(self._rows[row_id]) if row_id in self._rows else None
            if first_pass and known and known.since <= first_pass:
                return first_pass
        return None

    def after(self) -> FirstPasses:
        """What the next pass is to know."""
        before, context = self._before, self._context
        scopes = {self._shard, *before.enforced, *context.rules_by_scope.scopes_inside}
        # Rows that could not be read must not miss the pass, so it lasts until they can.
        has_rows = "Assignments" not in context.snapshot.unreadable
        first = {scope for scope in scopes if has_rows and self.is_first(scope)}
        enforced: dict[str, bool] = {}
        for scope in sorted(scopes, key=len):
            has_been = self._look_up(before.enforced, scope) or scope in first
            if scope == self._shard or has_been != bool(self._look_up(enforced, scope)):
                enforced[scope] = has_been
        unresolved = {}
        for row_id, row in self._rows.items():
            # An `absent` row takes nothing over, and must not do so for a row that comes later.
            if row_id not in context.declarations.problems or row.values.get("state") == "absent":
                continue
            if known := self._as_known(row):
                unresolved[row_id.key] = known
            elif first:
                unresolved[row_id.key] = UnresolvedRow(_version(row), context.now)
        if not unresolved:
            return FirstPasses(enforced)
        times = {
            scope: context.now if scope in first else self._look_up(before.unresolved_at, scope)
            for scope in sorted({*scopes, *before.unresolved_at})
        }
        return FirstPasses(enforced, unresolved, times)

    def _as_known(self, row: Row) -> UnresolvedRow | None:
        """What is remembered of the row, if it is unchanged since."""
        known = self._before.unresolved_rows.get(row.id.key)
        return known if known and known.version == _version(row) else None

    def _look_up(self, by_scope: Mapping[str, _T], scope: str) -> _T | None:
        nearest_first = (*reversed(kind_of(scope).rule_scopes(scope)), self._shard)
        return next((by_scope[each] for each in nearest_first if each in by_scope), None)


def _version(row: Row) -> str:
    """The row's version. An invalid one goes on as its last valid one, so that counts too."""
    return row.version + (version_of(row.last_valid) if row.last_valid else "")
