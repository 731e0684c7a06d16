"""The product under test. No other part of the simulation calls into it."""

from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import NamedTuple

from reconciler.core import ids
from reconciler.core.problems import Problem
from reconciler.core.tables.snapshot import Approval
from reconciler.operations import approve as approving
from reconciler.operations.pause import pause, resume
from reconciler.operations.reject import reject
from reconciler.operations.report_at import OutsideTheRecord, shards_at
from reconciler.operations.run import run_all, send_alerts
from reconciler.operations.withdraw import withdraw
from reconciler.operations.write_rows import write_rows
from reconciler.report import records
from reconciler.service import stored_views
from reconciler.store import Store, names
from reconciler.store.backend.memory import MemoryQueues
from reconciler.store.queue import Work
from tests.simulation.fault_injection import FaultyStage, faulty
from tests.simulation.faults import Crash
from tests.simulation.keys_and_times import Key, RowId
from tests.simulation.trace import BrokenPromise


class ShownHold(NamedTuple):
    """What `approve` shows."""

    id: str
    reason: str
    keys: tuple[Key, ...]


class ShownGrant(NamedTuple):
    """What `report` shows."""

    end: datetime | None
    condition: str | None


class Service:
    def __init__(self, run, backend, environment, session):
        self._run, self._random, self._faults = run, run.random, run.faults
        self.backend, self.store = backend, Store(backend, run.clock)
        self._faulty_backend = faulty(backend, run)
        self.stage = FaultyStage(run, self._faulty_backend, environment, session)
        # The stage's own look at storage must meet no fault.
        self.stage.store = self.store
        self._command = self.stage.command_runtime(run.estate.operator)
        self._commands = {}
        self._loses_events = self._random.choice([0, 0.2, 0.2, 1])

    def put(self, id_, cells, editor=""):
        """As a command does, or with no editor straight in storage."""
        if editor:
            stored = self.store.edited.rows({id_.table})
            write_rows(self._command_of(editor), {ids.RowId(*id_): cells}, stored)
        else:
            self.stage.put(*id_, **cells)

    def delete(self, id_):
        self.stage.delete(*id_)

    def status(self, id_):
        return self.stage.status(*id_)

    def queued(self):
        """How many messages are left. Azurite hides one in real time, so there none counts."""
        queues = self.backend.queues
        return queues.count(names.QUEUE) if isinstance(queues, MemoryQueues) else 0

    def shown_as_ok(self):
        """The rows that `status` says are `ok`."""
        rows = stored_views.statuses(self._command)
        return [RowId(*row.id) for row in rows if row.status.state == "ok"]

    def history(self):
        return list(self.store.audit.of_kinds(("write", "seen", "command")))

    def report_at(self, moment):
        """The grants that it shows and each shard's gap, or None if it refuses."""
        try:
            shards = shards_at(self._command, moment)
        except OutsideTheRecord:
            return None
        live = {}
        for line in records([shard.view for shard in shards]):
            key = line["type"], line["scope_id"].lower(), line["role_id"], line["principal_id"]
            end_in_azure = None if line["type"] == "rbac" else line["ends"]
            live[key] = ShownGrant(end_in_azure, line["condition"])
        return live, {shard.view.shard: shard.gap for shard in shards}

    def flagged_grants(self):
        """The grants that `report` lists as anything but `ok`."""
        views = stored_views.views(self._command)
        return {self._key(e.key, v) for v in views for e in v.entries if e.status.state != "ok"}

    def describe(self):
        for view in stored_views.views(self._command):
            said = [(row.id, row.status) for row in view.statuses]
            said += ((self._key(e.key, view), e.status) for e in view.entries if not e.rows)
            for about, status in said:
                yield f"{about}: {status.reason.value}: {status.message[:200]}"

    def tick(self):
        """Whether nothing got in its way."""
        fired, failures = self._faults.fired, len(self.stage.failures)
        self._host(self.stage.tick)
        return (fired, failures) == (self._faults.fired, len(self.stage.failures))

    def work(self):
        random, trace = self._random, self._run.trace
        for event in self._run.tenant.drain_events(random.choice(["eventgrid", "cloudevents"])):
            if random.random() < self._loses_events:
                trace.count("fault", "lost event")
                continue
            if doubled := random.random() < 0.1:
                trace.count("fault", "doubled event")
            for _ in range(1 + doubled):
                self._host(lambda event=event: self.stage.deliver(event))
        if self._faults.storm and random.random() < 0.3:
            self._double_a_message()
        self._host(self.stage.work)
        self._host(self.stage.notify)

    def holds(self):
        return [
            ShownHold(
                hold.id, hold.reason.value, tuple(self._key(c.key, view) for c in hold.changes)
            )
            for hold, view in approving.holds(self._command)
        ]

    def approve(self, hold, person, skew):
        """False if the command refuses, as for the next two."""
        runtime = self._command_with(skew, person) if skew else self._command_of(person)
        return _succeeds(lambda: approving.release(runtime, approving.find(runtime, hold.id)[0]))

    def reject(self, hold, person):
        runtime = self._command_of(person)
        return _succeeds(lambda: reject(runtime, approving.find(runtime, hold.id)[0], "No."))

    def withdraw(self, hold, person):
        return _succeeds(lambda: withdraw(self._command_of(person), hold.id))

    def store_an_approval(self, hold, person):
        [held] = {each for each, _ in approving.holds(self._command) if each.id == hold.id}
        name, now = self._run.estate.labels[person], self._run.clock()
        self.store.approvals.add(
            Approval(
                id=held.id, shard=held.shard, tokens=held.tokens, by=name, at=now, by_id=person
            )
        )

    def set_paused(self, paused):
        (pause if paused else resume)(self._command)

    def lose_leases(self):
        for lease in self._faulty_backend.blobs.held:
            lease.lose()

    def run_a_second_worker(self):
        with self._another_process():
            self.stage.tick()
            for shard in self.store.snapshots.tick_state().digests:
                self.store.queue.send(Work(shard, self._run.clock()))
            self.stage.work()
            self.stage.notify()

    def run_the_command(self, skew=timedelta()):
        """False if it ends with an error."""
        runtime = self._command_with(skew, self._run.estate.operator)
        try:
            run_all(runtime, retry=self._random.random() < 0.3)
            send_alerts(runtime)
        except Problem:
            return False
        return True

    def _command_of(self, person):
        if person not in self._commands:
            self._commands[person] = self.stage.command_runtime(person)
        return self._commands[person]

    def _command_with(self, skew, person):
        """The command on a machine whose clock is that far ahead."""
        runtime = self.stage.command_runtime(person)
        runtime.clock = lambda: self._run.clock() + skew
        return runtime

    def _double_a_message(self):
        queues = self.backend.queues
        if message := queues.receive(names.QUEUE, timedelta(seconds=1)):
            queues.send(names.QUEUE, message.text)
            self._run.trace.count("fault", "doubled message")

    @contextmanager
    def _another_process(self):
        first = self.stage.runtime
        self.stage.restart()
        try:
            yield
        finally:
            self.stage.runtime = first

    def _host(self, call):
        faults, failures = self._faults, len(self.stage.failures)
        fired = faults.fired
        faults.armed = faults.in_trigger = True
        try:
            call()
        except Crash:
            faults.crashed = False
            self.stage.restart()
        finally:
            faults.armed = faults.in_trigger = False
        for problem in self.stage.failures[failures:]:
            self._run.trace.say("service", f"a trigger fails: {str(problem)[:100]}")
            if faults.fired == fired and self._run.memory.is_calm:
                raise BrokenPromise(6, f"A trigger failed, though no fault caused it: {problem}")
        stops, self.stage.stops = self.stage.stops, []
        if stops and not self._run.memory.may_be_damaged:
            raise BrokenPromise(6, f"A pass ended `stopped`: {stops[0]}")

    def _key(self, key, view):
        name = self._run.actual.role_name(key.role)
        if name not in self._run.estate.entra_roles:
            name = view.names.get(name, name)
        return Key(key.type, "" if key.type == "role" else key.scope, name, key.principal)


def _succeeds(command):
    try:
        command()
    except Problem:
        return False
    return True
