"""Caches one shard's facts: fetches those that a plan lacks, and expires the outdated."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import UTC, datetime, timedelta

from msgspec import structs

from reconciler.core.errors import TIMED_OUT, Refusal
from reconciler.core.ids import fingerprint
from reconciler.core.plan import Inputs, Plan, plan_shard
from reconciler.core.scopes.kinds import kind_of
from reconciler.core.state.containment import Containment
from reconciler.core.state.denials import without_denied_reads
from reconciler.core.state.facts import (
    NEVER,
    KnownFacts,
    MissingFacts,
    Need,
    People,
    learn,
)
from reconciler.core.tables.snapshot import Snapshot
from reconciler.core.urgency import policies_of_ending_grants
from reconciler.service.reconcile.budget import FULL_TURN, LONG_TURN, SHORT_TURN, ReadingTurn
from reconciler.service.reconcile.read_facts import Answer, has_code, read_facts
from reconciler.service.runtime import Runtime
from reconciler.store.records import Facts

# Leaver rows count as a table of their own: they reach every shard, and name no role or scope.
_LEAVERS = "leavers"
# The kinds of fact to read again when a table is edited: a new row may name something that was
# made in Azure a moment before.
_OUTDATED_BY_EDIT = {
    _LEAVERS: ("principal",),
    "Assignments": ("roles", "groups", "scope", "principal"),
    "Policies": ("roles", "groups", "scope", "policy"),
    "Roles": ("roles", "pin"),
    "Scopes": ("members", "roles", "groups", "policy"),
}
_NO_ANSWER = Refusal(0, TIMED_OUT, "Azure answered no such read in time, so no more were sent.")
_LONG_AGO = datetime.min.replace(tzinfo=UTC)
_SAVE_AFTER = timedelta(seconds=5)
# Planning is all CPU. Side by side it is only slower, and holds up the threads that call Azure.
_ONE_PLAN_AT_A_TIME = threading.Lock()


class FactCache:
    """One shard's facts during a pass. Nothing is stored until `save`."""

    def __init__(
        self, runtime: Runtime, snapshot: Snapshot, *, pin_names: bool, is_guest: bool
    ) -> None:
        self._runtime = runtime
        self._shard = snapshot.shard
        self._pin_names, self._is_guest = pin_names, is_guest
        self._new_pins = {pin.need: People((pin.person,)) for pin in snapshot.new_pins}
        self._stored = runtime.store.records.facts(snapshot.shard)
        # Both by `Need.text`: every fact, and those that the last plan asked for.
        self._facts = dict(self._stored.by_need)
        self._used = set(self._stored.by_need)
        # What this pass has read, and not outdated since. None of it is read a second time.
        self._just_read: set[str] = set()
        # The kinds of fact that Azure does not answer for, which this pass no longer asks for.
        self._given_up: set[str] = set()
        # What is read first, the earliest first.
        self._urgent: Mapping[Need, datetime] = {}
        self._table_marks = _table_fingerprints(snapshot)
        for table, kinds in _OUTDATED_BY_EDIT.items():
            if self._table_marks.get(table) != self._stored.rows.get(table):
                self.outdate_kinds(kinds)
                self.outdate_failures()
        self.outdate_kinds(["row", "containment"])

    def plan(
        self, inputs: Inputs, turn: Callable[[], ReadingTurn], keep: Callable[[], None]
    ) -> Plan:
        """Plan the shard with what can be read in one turn for each kind of fact.

        `keep` is called after reads that took a while, in case the pass is killed.
        """
        now = self._runtime.clock()
        put_off = set(self._given_up)
        while True:
            known = KnownFacts(
                self._facts,
                now,
                just_read=self._just_read,
                put_off=put_off,
                can_wait=True,
                cure_for=kind_of(inputs.snapshot.shard).cure,
            )
            try:
                plan = plan_shard(inputs, known)
            except MissingFacts as missing:
                self._urgent = policies_of_ending_grants(inputs.listing, inputs.ledger, now)
                for kind, needs in _by_kind(missing.needs).items():
                    if self._take_turn(needs, turn(), now, keep):
                        put_off.add(kind)
            else:
                # What waits may need the older readings that it has not come to ask for.
                self._used = self._used | known.used if known.unread else known.used
                return plan

    def whole_plan(self, inputs: Inputs) -> Plan:
        """Plan the shard with all its facts, however long they take for as long as they come."""
        now = self._runtime.clock()
        while True:
            try:
                cure_for = kind_of(inputs.snapshot.shard).cure
                known = KnownFacts(self._facts, now, just_read=self._just_read, cure_for=cure_for)
                with _ONE_PLAN_AT_A_TIME:
                    return plan_shard(inputs, known)
            except MissingFacts as missing:
                for kind, needs in _by_kind(missing.needs).items():
                    while needs and kind not in self._given_up:
                        needs = self._read(needs, LONG_TURN, now)
                    self._learn(dict.fromkeys(needs, _NO_ANSWER), now)

    def can_read(self, needs: Iterable[Need]) -> bool:
        """Whether this pass would still ask for any of these."""
        return any(need.kind not in self._given_up for need in needs)

    def compare_policies(self, plan: Plan, keep: Callable[[], None]) -> None:
        """Spend one turn on the policies that the plan has no current reading of."""
        # Our own writes come first: they count as in flight until they are seen.
        histories = plan.ledger.traces.values()
        writes = (each.write for each in histories if each.write and not each.write.seen)
        self._urgent = {write.outdates: write.at for write in writes if write.outdates}
        self._take_turn(plan.context.facts.old, FULL_TURN, self._runtime.clock(), keep)

    def give_up(self, kind: str) -> None:
        """Read no more facts of this kind in this pass."""
        self._given_up.add(kind)

    def next_retry(self) -> datetime | None:
        """When a fact that the last plan had to do without is asked for again."""
        used = (self._facts[text] for text in self._used & self._facts.keys())
        return min((fact.expires for fact in used if fact.wanting_since), default=None)

    def save(self) -> None:
        """Store the facts that are in use or still fresh, if they have changed."""
        now = self._runtime.clock()
        kept = {
            text: fact
            for text, fact in self._facts.items()
            if text in self._used or now < fact.expires < NEVER
            # Each pass reads that afresh.
            if not isinstance(fact.value, Containment)
        }
        if self._is_guest:
            kept = without_denied_reads(kept, self._stored.by_need)
        if (facts := Facts(by_need=kept, rows=self._table_marks)) != self._stored:
            self._runtime.store.records.save_facts(self._shard, facts)
            self._stored = facts

    def outdate(self, needs: Iterable[Need]) -> None:
        """Have these facts read again when they are next needed."""
        texts = {need.text for need in needs}
        self._expire(lambda text: text in texts)

    def outdate_kinds(self, kinds: Collection[str]) -> None:
        """Have all facts of these kinds read again when they are next needed."""
        # A resource group that comes or goes also changes which scopes exist.
        kinds = {*kinds, "scope"} if "groups" in kinds else kinds
        self._expire(lambda text: text.partition("\n")[0] in kinds)

    def outdate_failures(self) -> None:
        """Have the facts whose last read failed read again, with no back-off."""
        self._expire(lambda text: self._facts[text].wanting_since is not None)

    def _expire(self, is_outdated: Callable[[str], bool]) -> None:
        # The value stays, to fall back on if the next read fails.
        for text in filter(is_outdated, list(self._facts)):
            self._facts[text] = structs.replace(self._facts[text], expires=self._facts[text].at)
            self._just_read.discard(text)

    def _take_turn(
        self, needs: Collection[Need], turn: ReadingTurn, now: datetime, keep: Callable[[], None]
    ) -> list[Need]:
        """Read for one turn, keep what was slow to learn, and return the needs that are left."""
        started = self._runtime.clock()
        left = self._read(needs, turn, now)
        if self._runtime.clock() >= started + _SAVE_AFTER:
            keep()
        return left

    def _read(self, needs: Collection[Need], turn: ReadingTurn, now: datetime) -> list[Need]:
        """Read facts of one kind for one turn, and return the needs that are left."""
        pinned = {need: self._new_pins[need.text] for need in needs if need.text in self._new_pins}
        self._learn(pinned, now)
        if not (ranked := sorted((need for need in needs if need not in pinned), key=self._rank)):
            return []
        answers = read_facts(self._runtime, self._shard, ranked, turn, pin_names=self._pin_names)
        in_time = {need: each for need, each in answers.items() if not has_code(each, TIMED_OUT)}
        if turn is SHORT_TURN:
            answers = in_time
        elif not in_time:
            self.give_up(ranked[0].kind)
        self._learn(answers, now)
        return [need for need in ranked if need not in answers]

    def _rank(self, need: Need) -> tuple[datetime, datetime, Need]:
        """A sort key: the urgent first, then the longest unread, so that all have their turn."""
        last = self._facts.get(need.text)
        return self._urgent.get(need, NEVER), last.at if last else _LONG_AGO, need

    def _learn(self, answers: Mapping[Need, Answer], now: datetime) -> None:
        for need, answer in answers.items():
            self._facts[need.text] = learn(need, self._facts.get(need.text), answer, now)
            self._just_read.add(need.text)


def _by_kind(needs: Iterable[Need]) -> dict[str, list[Need]]:
    found = defaultdict(list)
    for need in sorted(set(needs)):
        found[need.kind].append(need)
    return found


def _table_fingerprints(snapshot: Snapshot) -> dict[str, str]:
    versions = defaultdict(list)
    for row in snapshot.rows:
        versions[_LEAVERS if row.is_leaver else row.id.table].append(row.version)
    return {table: fingerprint("".join(parts)) for table, parts in versions.items()}
