"""Each grant with its names and its coming dates, for the page and the CSV alike."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import cache, partial

from msgspec import Struct

from reconciler.core.ids import Key
from reconciler.core.reasons import Reason, Status
from reconciler.core.scopes.labels import scope_label
from reconciler.core.state.listing import GRANT_TYPES
from reconciler.core.status.policies import SeenPolicy, policy_id
from reconciler.core.status.view import Entry, View

_UNDER_WAY = (Reason.DUE, Reason.IN_FLIGHT)
# An Until this near to the end of the term is that end.
_ROUNDING = timedelta(minutes=1)


class ReportedGrant(Struct, frozen=True, gc=False):
    entry: Entry
    principal: str
    role: str
    scope: str
    shard: str
    # The entry's own, unless its shard could not be read.
    status: Status
    # When the current term ends, and when the service will start the next.
    ends: datetime | None
    renews: datetime | None
    # When access ends because somebody said so, and when it ends because nothing renews it.
    planned_end: datetime | None
    lapses: datetime | None
    # Blank where they are not known.
    sign_in: str = ""
    principal_type: str = ""
    # The PIM policy that it falls under, if a pass has read that.
    policy: SeenPolicy | None = None

    @property
    def access_ends(self) -> datetime | None:
        """When access ends, or would if the grant were made. None is for never."""
        return self.planned_end or self.lapses if self.entry.live else self.entry.until

    @property
    def label(self) -> str:
        return f"{self.principal} · {self.role} ({self.entry.key.type}) · {self.scope}"


class _Dates(Struct, frozen=True, gc=False):
    """The fields of the same names in `ReportedGrant`."""

    ends: datetime | None = None
    renews: datetime | None = None
    planned_end: datetime | None = None
    lapses: datetime | None = None


def grants_of(views: Iterable[View]) -> list[ReportedGrant]:
    """Every grant that is live or should be, by principal, role and scope."""
    grants = [grant for view in views for grant in grants_in(view)]
    return sorted(
        grants, key=lambda each: (each.principal.casefold(), each.role, each.scope, each.entry.key)
    )


def shard_label(view: View) -> str:
    return scope_label(view.shard, view.names) if view.shard else "The tables"


def grants_in(view: View) -> Iterator[ReportedGrant]:
    """The view's grants that are live or should be, in its own order."""
    name_scope = cache(partial(scope_label, names=view.names))
    shard = shard_label(view)

    @cache
    def policy_of(scope: str, role: str) -> SeenPolicy | None:
        return view.policies.get(policy_id(Key("policy", scope, role)))

    for entry in view.entries:
        key = entry.key
        # An `absent` row that has been obeyed is no grant.
        if key.type in GRANT_TYPES and (entry.live or entry.status.state != "ok"):
            dates = _dates(entry, enforced=entry.enforced and not view.trouble)
            yield ReportedGrant(
                entry=entry,
                principal=view.names.get(key.principal) or key.principal,
                role=view.names.get(key.role) or key.role,
                scope=name_scope(entry.scope),
                shard=shard,
                status=view.trouble or entry.status,
                ends=dates.ends,
                renews=dates.renews,
                planned_end=dates.planned_end,
                lapses=dates.lapses,
                sign_in=view.sign_ins.get(key.principal, ""),
                principal_type=view.principal_types.get(key.principal, ""),
                policy=None if key.type == "rbac" else policy_of(key.scope, key.role),
            )


def _dates(entry: Entry, *, enforced: bool) -> _Dates:
    """The grant's coming dates. `enforced` is whether the service can be counted on to write."""
    if not entry.live:
        return _Dates()
    status, until = entry.status, entry.until
    # Azure never ends a plain assignment: only the service does, and only where it may write.
    ends = status.ends if enforced or entry.key.type != "rbac" else None
    renews = entry.next_write if enforced and status.state == "ok" else None
    if enforced and (status.other_end or status.is_endless):
        return _Dates(ends, renews, planned_end=status.access_ends)
    # Otherwise access ends with the term, unless the status is from the record or from release
    # 0.1.0. Those do not say, so it is worked out.
    if enforced and entry.remove_at and status.reason is Reason.REMOVAL_ANNOUNCED:
        return _Dates(ends, planned_end=min(entry.remove_at, ends or entry.remove_at))
    if ends and until and until <= ends + _ROUNDING:
        return _Dates(ends, renews, planned_end=ends)
    if renews and status.reason is not Reason.RENEWAL_BLOCKED:
        return _Dates(ends, renews, planned_end=until)
    if enforced and status.reason in _UNDER_WAY:
        return _Dates(ends, planned_end=ends)
    return _Dates(ends, lapses=ends)
