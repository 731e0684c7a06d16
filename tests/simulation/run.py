"""One seed: a hundred days of edits, meddling and faults, and then peace."""

import heapq
import random
from collections import defaultdict
from dataclasses import asdict
from itertools import count

from reconciler.sandbox import SimClock, Switches, Tenant
from reconciler.store.backend.memory import in_memory
from tests.simulation.accidents import Accidents
from tests.simulation.admins import Admins
from tests.simulation.approvers import Approvers
from tests.simulation.engineer import Engineer
from tests.simulation.estate import START, SeededEstate, draw_switches
from tests.simulation.faults import Faults
from tests.simulation.keys_and_times import DAY, HOUR, MINUTE
from tests.simulation.oracle.actual_state import ActualState
from tests.simulation.oracle.audit_trail import AuditTrail
from tests.simulation.oracle.clocks import Clocks
from tests.simulation.oracle.duties import Duties
from tests.simulation.oracle.in_sight import InSight
from tests.simulation.oracle.limits import Limits
from tests.simulation.oracle.memory import SETTLES_IN, Memory
from tests.simulation.oracle.record import Record
from tests.simulation.oracle.reporting import Reporting
from tests.simulation.oracle.safety import Safety
from tests.simulation.oracle.timing import Timing
from tests.simulation.other_people import OtherPeople
from tests.simulation.responder import Responder
from tests.simulation.row_generator import RowGenerator
from tests.simulation.service import Service
from tests.simulation.tables import Tables
from tests.simulation.trace import BrokenPromise, Trace
from tests.simulation.write_monitor import WriteMonitor

DAYS = 100
_MOST_STEPS = 1500
_MOST_APPROVAL_ROUNDS = 6
# What these have planned puts things back.
_UNDOERS = ("admin", "others")


def _reasons_by_key(holds):
    reasons = defaultdict(set)
    for hold in holds:
        for key in hold.keys:
            reasons[key].add(hold.reason)
    return reasons


class Run:
    MEMORY, ESTATE, GENERATOR, TABLES = Memory, SeededEstate, RowGenerator, Tables
    ADMINS, OTHERS, ENGINEER, RESPONDER = Admins, OtherPeople, Engineer, Responder

    def __init__(self, seed, episodes=6):
        self.random, self.clock = random.Random(seed), SimClock(START)
        self.trace = Trace(self.clock)
        self.tenant = Tenant(self.clock, draw_switches(self.random), seed)
        self.estate = self.ESTATE(self.tenant, self.random)
        self.trace.labels = self.estate.labels
        self.actual = ActualState(self.estate)
        self.memory = self.MEMORY(self.actual, self.clock)
        self.safety, self.limits = Safety(self.memory), Limits(self.memory)
        self.duties = Duties(self.memory, self.limits, self.trace)
        self.reporting = Reporting(self.memory, self.duties, self.trace)
        self.timing, self.clocks = Timing(self.memory, self.trace), Clocks(self.memory)
        self.record = Record(self.memory, self.trace, random.Random(f"record {seed}"))
        self.faults, self.monitor, self.tables = Faults(self), WriteMonitor(self), self.TABLES(self)
        self.generator = self.GENERATOR(self)
        self.tenant.fault = self.faults.reply_to
        self.admins, self.others = self.ADMINS(self), self.OTHERS(self)
        self.accidents, self.approvers = Accidents(self), Approvers(self)
        self.engineer, self.responder = self.ENGINEER(self), self.RESPONDER(self)
        self.in_sight = InSight(self.memory, self.trace)
        self.is_strict = seed % 2 == 1
        self.trace.counts["run", "seeds under strict"] += self.is_strict
        self.has_approvers = self.estate.has_graph and self.random.random() < 0.45
        self.outage_status = self.random.choice([403, 500])
        self._episodes, self._agenda, self._order = episodes, [], count()
        self._stormy = self.random.choice([0.2, 0.5, 0.8])
        self._attentive = self.random.choice([0.1, 0.7, 0.7])
        self._has_topic = self.random.random() < 0.1
        self._meddling = 0.25
        self._is_busy = False
        # What was last written, or is about to be. Half of all deeds are aimed at it.
        self.focus = None
        # Each seed leaves some deeds out, so that the others meet more often.
        actors = {"admin": self.admins, "others": self.others, "accident": self.accidents}
        actors |= {"approver": self.approvers, "engineer": self.engineer}
        actors |= {"responder": self.responder}
        self._deeds = [
            (who, getattr(actor, name), weight)
            for who, actor in actors.items()
            for name, weight in actor.WEIGHTS
            if self.random.random() < 0.7
        ]

    def play(self, backend=None, environment=None, session=None):
        backend = backend or in_memory(self.clock)
        settings = {**(environment or {}), "RECONCILER_HOME": self.estate.home}
        if not self._has_topic:
            settings["RECONCILER_EVENT_TOPIC"] = ""
        self.service = Service(self, backend, settings, session)
        self.audit_trail = AuditTrail(self.actual, backend.tables)
        for name, position in asdict(self.tenant.switches).items():
            if position != getattr(Switches(), name):
                self.trace.note("switch", f"{name}={position}")
        self.later(0 * DAY, "admin", self.admins.move_in)
        for _ in range(self._episodes):
            self.later(self.random.randint(60, (DAYS - 4) * 24 * 60) * MINUTE, "", self._episode)
        self._go_until(START + (DAYS - 3) * DAY)
        self._make_peace()
        self._expect_quiet()
        self.trace.counts["run", "days"] = (self.clock() - START).days

    def describe(self):
        """Ends the trace with what the service says of each row."""
        self.faults.armed = self.faults.crashed = False
        for line in self.service.describe():
            self.trace.say("status", line)

    def later(self, wait, who, deed):
        heapq.heappush(self._agenda, (self.clock() + wait, next(self._order), who, deed))

    def act(self):
        weights = [weight for _, _, weight in self._deeds]
        [(who, deed, _)] = self.random.choices(self._deeds, weights)
        self._do(who, deed)

    def aim(self, choices, is_focus):
        focused = [each for each in choices if self.focus and is_focus(each, self.focus)]
        return self.random.choice(focused if focused and self.random.random() < 0.5 else choices)

    def set_paused(self, paused):
        self.service.set_paused(paused)
        self.memory.paused, self.memory.knows_of_pause = paused, False
        self.memory.last_change = self.clock()

    def begin_outage(self, kind, target, length):
        memory = self.memory
        memory.outages[kind], memory.knows_of_outage = target, False
        memory.outage_began = self.clock()
        self.tenant.teams.set_state("default", "down" if kind == "teams" else "up")
        self.trace.note("fault", f"{kind} outage", str(target))
        memory.last_fault = self.clock()
        self.later(length, "", self._end_outage)

    def is_resolved(self, id_):
        """It only steers the actors. The oracle takes nothing from a status."""
        status = self.service.status(id_)
        fine = status and status.reason == "in-sync" and "*" not in self.tables.rows[id_].scope
        return bool(fine) and self.memory.is_settled

    def _episode(self):
        """A few deeds close together, with or without faults."""
        for _ in range(self.random.randint(1, 3)):
            self.act()
        while self.random.random() < 0.35:
            wait = self.random.choice([MINUTE, 3 * MINUTE, 7 * MINUTE, 2 * HOUR])
            self.later(wait, "", self.act)
        if self.random.random() < 0.11:
            self._start_outage()

    def _start_outage(self):
        memory, pick = self.memory, self.random.choice
        kind, target = pick(
            [
                ("shard", pick(self._shards()).lower()),
                ("table", pick(["Assignments", "Scopes", "Policies", "Roles"])),
                ("writes", pick(self.estate.principals)),
                ("policy reads", ""),
                ("speed", pick([3, 25, 50])),
                ("graph", ""),
                ("teams", ""),
            ]
        )

        def begin():
            if not memory.outages and len(memory.possible) == 1:
                self.begin_outage(kind, target, pick([3 * HOUR, 6 * DAY, 25 * DAY]))
                self.later(pick([MINUTE, HOUR]), "", self.act)

        self.later(pick([2 * MINUTE, HOUR]), "", begin)

    def _shards(self):
        return [*self.estate.subscriptions, self.estate.corp]

    def _end_outage(self):
        if self.memory.outages:
            self.trace.say("fault", "the outage ends")
            self.memory.outages.clear()
            self.memory.last_fault = self.clock()
            self.tenant.teams.set_state("default", "up")

    def _do(self, who, deed):
        self.monitor.catch_up()
        if who:
            self.trace.note(who, deed.__name__.replace("_", " "))
        deed()
        if who in ("others", "responder", "accident"):
            self.memory.last_change = self.clock()
        for key, _, _ in self.monitor.catch_up():
            self.audit_trail.changed_by_others(key)

    def _go_until(self, end):
        while self.clock() < end:
            before = self.clock()
            self.clock.set(max(before, min(self._next_moment(), end)))
            woke = self.clock() > before + HOUR
            if self.clock() > before + 2 * HOUR and self._is_agenda_due():
                self.reporting.check_after_sleep(self.service.shown_as_ok())
            if woke and self._is_agenda_due() and self.random.random() < 0.3:
                self._step()
            if (woke or before == START) and self.random.random() < self._stormy:
                self.faults.start_storm()
            if woke and (at_hand := self.duties.at_hand()):
                self.focus = self.random.choice(at_hand)
                if self.random.random() < self._meddling:
                    self.act()
            while self._is_agenda_due():
                self._do(*heapq.heappop(self._agenda)[2:])
            self._step()

    def _is_agenda_due(self):
        return self._agenda and self._agenda[0][0] <= self.clock()

    def _next_moment(self):
        now, memory = self.clock(), self.memory
        moments = [self._agenda[0][0] if self._agenda else now + 30 * DAY, self.duties.next_look()]
        moments.append(self.reporting.next_look())
        if self._is_busy:
            moments.append(now + self.random.choice([MINUTE, 2 * MINUTE, 6 * MINUTE]))
        settles = memory.settles_at
        return min(filter(None, [*moments, settles if settles > now else None]))

    def _step(self):
        """All that the host does in a minute, and then the oracle's turn."""
        memory, started = self.memory, self.clock()
        self.trace.count("run", "steps")
        self.audit_trail.before_step(started)
        if self.trace.counts["run", "steps"] > _MOST_STEPS:
            raise BrokenPromise(2, "The service never comes to rest.")
        self.monitor.catch_up()
        memory.knows_of_pause = memory.paused
        activity = self.faults.fired + len(self.monitor.writes)
        # A worker that crashed a moment ago may still hold the lease.
        if self.service.tick() and started > memory.last_fault + MINUTE:
            memory.ticked_cleanly(started)
            memory.knows_of_outage = True
        self.record.before_step()
        self.service.work()
        self.record.after_step(started)
        self.monitor.catch_up()
        wrote = self.faults.fired + len(self.monitor.writes) > activity
        self._is_busy = wrote and self.clock() < max(memory.last_change, memory.last_fault) + HOUR
        memory.after_step()
        holds = self.service.holds()
        self.duties.review(_reasons_by_key(holds))
        self.reporting.note(self.service.status)
        if memory.is_settled and not self.duties.is_pressing:
            self.reporting.check(list(self.in_sight.complaints(self.service)))
            if holds and memory.last_change > started - HOUR and self._is_attentive():
                self.later(self.random.choice([MINUTE, DAY]), "approver", self.approvers.approve)

    def _is_attentive(self):
        return self.random.random() < self._attentive

    def _make_peace(self):
        self.trace.say("run", "faults stop; all is mended, and every hold approved")
        self._stormy = self._attentive = self._meddling = 0
        self.faults.storm = None
        self._end_outage()
        undoing = [(who, deed) for _, _, who, deed in sorted(self._agenda) if who in _UNDOERS]
        self._agenda.clear()
        for who, deed in (*undoing, ("admin", self.admins.mend_all)):
            self._do(who, deed)
        for _ in range(_MOST_APPROVAL_ROUNDS):
            self._settle()
            if not (holds := self.service.holds()):
                return
            people = {key.principal for hold in holds for key in hold.keys if key.principal}
            if not all(self.tenant.principal(each).is_in_graph for each in people):
                self._do("admin", self.admins.lift_approvers)
            for hold in holds:
                self.approvers.release(hold)
        raise BrokenPromise(6, f"Approving does not end the hold on {holds[0].keys[0]}.")

    def _settle(self):
        self._step()
        while self.duties.open or not self.memory.is_settled:
            self.clock.set(self._next_moment())
            self._step()

    def _expect_quiet(self):
        self._go_until(max(self.clock() + 2 * HOUR, START + DAYS * DAY))
        self._settle()
        del self.monitor.writes[:]
        for wait in (MINUTE, MINUTE, 14 * MINUTE):
            self.clock.advance(wait)
            self._step()
        for key in {key for _, key in self.monitor.writes}:
            if len({at for at, other in self.monitor.writes if other == key}) > 2:
                raise BrokenPromise(2, f"The write to {key} is repeated without backing off.")
        self._see_the_last_writes_through()
        self.reporting.check_at_the_end()
        entries = list(self.service.store.audit.between())
        self.audit_trail.check_audit(entries)
        self.record.check(self.service.history(), self.service.report_at)
        if self._has_topic and not self.monitor.writes:
            self.reporting.check_events(entries)
        if not self.monitor.writes:
            self.audit_trail.check_nothing_is_left(self.service.queued())

    def _see_the_last_writes_through(self):
        """A reply may have been an error, and Graph's list of requests may lag."""
        count = 0
        while count < len(self.monitor.writes):
            count = len(self.monitor.writes)
            for wait in (2 * MINUTE, SETTLES_IN):
                self.clock.advance(wait)
                self._step()
