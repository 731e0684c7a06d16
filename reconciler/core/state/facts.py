"""What a pass knows besides the lists of grants: policies, roles, scopes and the directory.

Planners do no I/O. When one asks for a fact that is missing or old, `MissingFacts` names it; the
pass fetches all that were named and plans again. So nothing is read that no decision depends on.
When the pass has no more time to fetch, what depends on a missing fact waits, and the rest goes on.
"""

from collections.abc import Callable, Container, Mapping
from datetime import datetime, timedelta
from operator import attrgetter
from typing import NamedTuple, TypeVar

from msgspec import Struct, structs

from reconciler.core.errors import (
    DAMAGED_PIN,
    NO_POLICY_YET,
    NOT_READ,
    TIMED_OUT,
    Refusal,
    unreadable,
)
from reconciler.core.ids import RowId
from reconciler.core.person import Person as Person
from reconciler.core.reasons import Reason, State, Status, explained
from reconciler.core.state.containment import Containment
from reconciler.core.tables.cells import Principal
from reconciler.core.waits import growing

FRESH_FOR = timedelta(hours=1)
# A policy that has only aged, and waits its turn to be read again, counts for this long in all.
_RECENT_FOR = 2 * FRESH_FOR
# Reads that time out are shown as waiting for this long, and only then as failing.
_SLOW_FOR = timedelta(hours=1)
# The kinds of fact that an event can make out of date.
OUTDATED_KINDS = ("roles", "policy", "groups")
NEVER = datetime.fromisoformat("9999-01-01T00:00Z")


class Need(NamedTuple):
    """The name of a fact: its kind, such as `policy`, and what it is about."""

    kind: str
    about: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        """The key under which the fact is stored."""
        return "\n".join((self.kind, *self.about))


class Role(Struct, frozen=True, omit_defaults=True):
    """A role definition. Only a custom role has its description, scopes and actions here."""

    name: str
    can_grant: bool = False
    custom: bool = False
    description: str = ""
    scopes: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()
    not_actions: tuple[str, ...] = ()
    data_actions: tuple[str, ...] = ()
    not_data_actions: tuple[str, ...] = ()
    # Since when Azure's list of roles has lacked it.
    missing_since: datetime | None = None
    # A custom role's permission blocks, whose actions are merged above, and whether any has a
    # condition.
    blocks: int = 1
    has_condition: bool = False
    # What earlier reads called it, in lower case.
    former_names: frozenset[str] = frozenset()
    # Whether all of its actions are reads. None where release 0.1.0 stored it.
    only_reads: bool | None = None
    # A directory role's other id, where that differs.
    template_id: str = ""

    def is_among(self, names: Container[str]) -> bool:
        """Whether one of these lower-case names is the role's, or was."""
        return any(name in names for name in (self.name.lower(), *self.former_names))


def name_need(row: RowId, name: Principal, *, leaving: bool) -> Need:
    """The need to know whom a row's name means. `leaving` is for a row that is absent."""
    return Need("name", (row.key, name.kind, name.name, "leaving" if leaving else ""))


def goes_by(person: Person, name: Principal) -> bool:
    """Whether this is the person's object id, or the name that a row would give them."""
    text = name.name.lower()
    if name.kind == "user":
        return text in (person.id, person.sign_in.lower())
    type_ = "Group" if name.kind == "group" else "ServicePrincipal"
    return text == person.id or (person.type == type_ and text == person.name.lower())


class Roles(Struct, frozen=True, tag="roles"):
    """The roles that can be assigned in a shard, by GUID."""

    by_id: dict[str, Role]


class Policy(Struct, frozen=True, tag="policy", omit_defaults=True):
    """The PIM policy of one role at one scope. `settings` are by `Policies` column."""

    id: str
    settings: dict[str, str]
    # By column: a maximum that may still bind a grant with an end, where permanent is allowed.
    bounded_max: dict[str, str] = {}


class Found(Struct, frozen=True, tag="found"):
    """Scopes that exist, or a custom role's pinned GUID."""

    ids: tuple[str, ...]


class People(Struct, frozen=True, tag="people"):
    """The principals that the directory has for one name or object id, or in one group."""

    people: tuple[Person, ...]


class RowState(Struct, frozen=True, tag="row"):
    """The status that a row has in the shard that it moved to."""

    state: State
    reason: str


Value = Roles | Policy | Found | People | RowState | Containment
_V = TypeVar("_V", Roles, Policy, Found, People, RowState, Containment)


class Fact(Struct, frozen=True, omit_defaults=True):
    """The result of one read. After a failed read, `value` is the last one that was good."""

    at: datetime
    expires: datetime
    value: Value | None = None
    error: Refusal | None = None
    # Since when reads have failed, or a name has not meant exactly one principal.
    wanting_since: datetime | None = None

    @property
    def person(self) -> Person | None:
        """The principal that a look-up by object id found, if any."""
        if isinstance(self.value, People) and self.value.people:
            return self.value.people[0]
        return None


class MissingFacts(Exception):
    """Planning cannot go on until these facts have been read."""

    def __init__(self, *needs: Need) -> None:
        self.needs = needs


class CannotPlan(Exception):
    """A row or grant cannot be planned, for the reason that the status gives."""

    def __init__(self, status: Status) -> None:
        self.status = status


class NotReadYet(CannotPlan):
    """A row or grant waits for a fact that there was no time to read, or that is slow to come."""


class NoPolicyYet(CannotPlan):
    """PIM shows no policy, as it may do until the scope's first grant."""

    def __init__(self, status: Status, lasted: timedelta) -> None:
        super().__init__(status)
        self.lasted = lasted


def not_read_yet(what: str) -> Status:
    """The status of something that waits for a read."""
    return Status(Reason.WAITING, f"{what} could not be read in time yet; it waits for that.")


def learn(need: Need, old: Fact | None, answer: Value | Refusal, now: datetime) -> Fact:
    """The fact to keep after a read."""
    names_one = isinstance(answer, People) and len(answer.people) == 1
    if isinstance(answer, Refusal) or (need.kind == "name" and not names_one):
        return _to_ask_again(need, old, answer, now)
    if isinstance(answer, Roles) and old and isinstance(old.value, Roles):
        answer = Roles(
            {**_still_remembered(old.value, now), **_with_former_names(answer, old.value)}
        )
    expires = NEVER if names_one and need.kind in ("name", "application") else now + FRESH_FOR
    return Fact(now, expires, answer)


def _to_ask_again(need: Need, old: Fact | None, answer: Value | Refusal, now: datetime) -> Fact:
    """The fact after a read that did not help. It expires soon at first, then later and later."""
    since = (old and old.wanting_since) or now
    expires = now + growing(now - since, timedelta(minutes=2), FRESH_FOR)
    if not isinstance(answer, Refusal):
        return Fact(now, expires, value=answer, wanting_since=since)
    if answer.status == 403 and need.kind in ("principal", "application"):
        expires = now + FRESH_FOR
    return Fact(now, expires, value=old.value if old else None, error=answer, wanting_since=since)


def _with_former_names(roles: Roles, before: Roles) -> dict[str, Role]:
    """The roles of a new read, each with the other names that it has had."""
    found = dict(roles.by_id)
    for guid, role in roles.by_id.items():
        old = before.by_id.get(guid, role)
        if former := (old.former_names | {old.name.lower()}) - {role.name.lower()}:
            found[guid] = structs.replace(role, former_names=former)
    return found


def _still_remembered(roles: Roles, now: datetime) -> dict[str, Role]:
    """The roles of the last read, marked as missing, less those missing for ten minutes.

    A role reads as missing for a while after it is written, so one read does not prove absence.
    """
    return {
        guid: structs.replace(role, missing_since=role.missing_since or now)
        for guid, role in roles.by_id.items()
        if now - (role.missing_since or now) < timedelta(minutes=10)
    }


class KnownFacts:
    """The facts at one moment, as the planners and guards ask for them.

    Asking for one that is missing or expired raises `MissingFacts`. With `since`, so does one that
    was read before that time. `used` collects the facts that were asked for.

    Neither is raised for those in `just_read`, whatever their times, so that fetching and planning
    again comes to an end; nor for the kinds that are `put_off`, which count as failed reads. In a
    pass, rows `can_wait`: a slow read is no failure yet, and the policies that are only compared
    with their rows are always put off. `cure_for` gives the next step after a failed read.
    """

    def __init__(
        self,
        facts: Mapping[str, Fact],
        now: datetime,
        *,
        just_read: Container[str] = (),
        put_off: Container[str] = (),
        can_wait: bool = False,
        cure_for: Callable[[Reason], str] = attrgetter("cure"),
    ) -> None:
        self._cure_for = cure_for
        self._just_read, self._put_off, self._can_wait = just_read, put_off, can_wait
        self._facts, self.now = facts, now
        self.used: set[str] = set()
        # What was put off: the facts that decisions need, and the policies to compare.
        self.unread: set[Need] = set()
        self.old: set[Need] = set()
        self._is_any_slow = False

    @property
    def is_incomplete(self) -> bool:
        """Whether anything that was asked for has been put off, or is slow to come."""
        return bool(self.unread or self.old or self._is_any_slow)

    def roles(self, since: datetime | None = None, *, current: bool = False) -> Roles:
        """The shard's roles. With `current`, an older value does not stand in for a failed read."""
        return self._value(Need("roles"), Roles, "The role definitions", since, current=current)

    def policy(
        self, scope: str, role: str, *, current: bool = False, since: datetime | None = None
    ) -> Policy:
        """A role's policy. With `current`, an older value does not stand in for a failed read."""
        need = Need("policy", (scope, role))
        what = "The role's PIM policy"
        if not (current and self._can_wait) or self._fresh(need, since):
            return self._value(need, Policy, what, since, current=current)
        self.old.add(need)
        last = self._facts.get(need.text)
        if last and isinstance(last.value, Policy) and not last.error:
            return last.value
        raise self._cannot_plan(what, self._stand_in(need))

    def last_policy(self, scope: str, role: str) -> Fact | None:
        """The cached reading of a policy, however old. Good for showing, not for decisions."""
        return self._facts.get(Need("policy", (scope, role)).text)

    def is_recent(self, need: Need) -> bool:
        """Whether an expired fact has only just aged: nothing says that it has changed."""
        fact = self._facts[need.text]
        is_outdated = fact.expires == fact.at
        return (
            not is_outdated and need.kind not in self._put_off and self.now < fact.at + _RECENT_FOR
        )

    def resource_groups(self) -> tuple[str, ...]:
        return self._value(Need("groups"), Found, "The resource groups").ids

    def is_gone(self, scope: str, since: datetime | None = None, *, wait: bool = False) -> bool:
        """Whether Azure says that the scope does not exist. A failed read does not count.

        With `wait`, a read that has timed out raises `NotReadYet`, as one that is put off does.
        """
        fact = self._fact(need := Need("scope", (scope,)), since)
        if need in self.unread:
            raise NotReadYet(not_read_yet("The scope"))
        if wait and self._is_awaited(fact):
            raise self._cannot_plan("The scope", fact)
        return fact.error is None and fact.value == Found(())

    def named(self, row: RowId, name: Principal, *, leaving: bool = False) -> tuple[Person, ...]:
        """The principals that a row's name could mean. `leaving` is for a row that is absent."""
        fact = self.lookup(row, name, leaving=leaving)
        if isinstance(fact.value, People):
            return fact.value.people
        self.wait_for(fact, f"The id of {name}")
        if fact.error and fact.error.code == DAMAGED_PIN:
            raise CannotPlan(unreadable(f"The id of {name}", fact.error))
        raise CannotPlan(explained(Reason.NO_GRAPH, f"{name} was not looked up ({fact.error})."))

    def lookup(self, row: RowId, name: Principal, *, leaving: bool) -> Fact:
        """What the directory said of a row's name, or why it could not be asked."""
        return self._fact(name_need(row, name, leaving=leaving))

    def application(self, app_id: str) -> Fact:
        """Which service principal the directory has for an application id, or why it is unknown."""
        return self._fact(Need("application", (app_id,)))

    def containment(self, ancestors: tuple[str, ...]) -> Containment:
        """What the shards above and below know of revocations and leavers."""
        return self._value(Need("containment", ancestors), Containment, "Other shards' records")

    def principal(self, object_id: str, since: datetime | None = None) -> Fact:
        """What the directory said of an object id, or why it could not be asked."""
        return self._fact(Need("principal", (object_id,)), since)

    def members(self, group: str, since: datetime | None = None) -> Fact:
        """Whom the directory has in a group, however deeply, or why it could not be asked."""
        return self._fact(Need("members", (group,)), since)

    def pinned_role(self, row: RowId) -> str:
        """The GUID that a `Roles` row is tied to, or "" if it has none yet."""
        return "".join(self._value(Need("pin", row), Found, "The role's id").ids)

    def moved_row(self, row: RowId) -> RowState:
        """The status that a row has now in the shard that it moved to."""
        return self._value(Need("row", row), RowState, "The row's status", self.now)

    def wait_for(self, fact: Fact, what: str) -> None:
        """Raise `NotReadYet`, naming `what`, if the fact has no value only for lack of time."""
        if fact.value is None and self._is_awaited(fact):
            raise self._cannot_plan(what, fact)

    def values(self, kind: str) -> list[Value | None]:
        """All cached values of one kind, however old. Good for names, not for decisions."""
        return [fact.value for text, fact in self._facts.items() if text.startswith(f"{kind}\n")]

    def _fresh(self, need: Need, since: datetime | None = None) -> Fact | None:
        self.used.add(text := need.text)
        fact = self._facts.get(text)
        if fact is None or text in self._just_read:
            return fact
        return None if fact.expires <= self.now or (since and fact.at < since) else fact

    def _fact(self, need: Need, since: datetime | None = None) -> Fact:
        if fact := self._fresh(need, since):
            return fact
        if need.kind not in self._put_off:
            raise MissingFacts(need)
        self.unread.add(need)
        return self._stand_in(need)

    def _stand_in(self, need: Need) -> Fact:
        """The last reading of a fact that is put off, as after a read that failed."""
        last = self._facts.get(need.text) or Fact(self.now, self.now)
        return last if last.error else structs.replace(last, error=Refusal(0, NOT_READ))

    def _value(
        self,
        need: Need,
        kind: type[_V],
        what: str,
        since: datetime | None = None,
        *,
        current: bool = False,
    ) -> _V:
        """The fact's value. Raises `CannotPlan`, naming `what`, if it could not be read."""
        fact = self._fact(need, since)
        if isinstance(fact.value, kind) and not (current and fact.error):
            return fact.value
        raise self._cannot_plan(what, fact)

    def _is_awaited(self, fact: Fact) -> bool:
        code = fact.error.code if fact.error else ""
        has_lasted = self.now - (fact.wanting_since or self.now) >= _SLOW_FOR
        return self._can_wait and (code == NOT_READ or (code == TIMED_OUT and not has_lasted))

    def _cannot_plan(self, what: str, fact: Fact) -> CannotPlan:
        if self._is_awaited(fact):
            self._is_any_slow = True
            return NotReadYet(not_read_yet(what))
        status = unreadable(what, error := fact.error or Refusal(0), self._cure_for)
        if error.code != NO_POLICY_YET:
            return CannotPlan(status)
        lasted = self.now - (fact.wanting_since or self.now)
        waiting = Status(Reason.WAITING, f"{error.detail} It waits for that.")
        return NoPolicyYet(waiting if lasted < _SLOW_FOR else status, lasted)
