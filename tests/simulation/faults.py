"""What goes wrong, and when. Every call to storage or over HTTP passes through `around`."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from reconciler.sandbox import Fault, Request
from reconciler.store.backend import StorageError
from tests.simulation import graph_calls
from tests.simulation.keys_and_times import MINUTE, STALEST, shard_of

_ANYWHERE = (
    "crash before a call",
    "crash after a call",
    "lost lease",
    "second worker",
    "second worker after a lost lease",
    "command during a pass",
    "somebody acts during a pass",
)
_IN_STORAGE = ("storage fails", "storage reply lost", "half a batch", "storage stalls")
_OVER_HTTP = {
    "429": lambda pick: Fault.throttle(pick([None, 1, 90])),
    "PIM asks for a licence": lambda _: Fault.no_licence(),
    "5xx": lambda pick: Fault.fail(pick([500, 502, 503])),
    "5xx after the write": lambda _: Fault.commit_then_fail(),
    "lost reply": lambda _: Fault.lost_reply(),
    "no connection": lambda _: Fault.no_connection(),
    "stale read": lambda pick: Fault.stale(pick([1, 4, STALEST // MINUTE])),
    "partial list": lambda pick: Fault.partial(pick([0.1, 0.5, 1])),
    "failed page": lambda _: Fault.page_fails(),
    "slow call": lambda pick: Fault.slow(pick([3, 20, 100])),
    "hanging call": lambda _: Fault.hang(),
}
_OF_LISTS = {"stale": "stale read", "partial": "partial list", "page_fails": "failed page"}
_AT_A_CALL = (*_ANYWHERE, *_IN_STORAGE, *_OVER_HTTP)
_OF_STORED_ITEMS = ("garbage in a stored item", "deleted stored item", "stored times in the future")
KINDS = (*_AT_A_CALL, "time limit", "fast clock", "slow clock", *_OF_STORED_ITEMS)
# As host.json has it.
TIME_LIMIT = 10 * MINUTE


class Crash(BaseException):
    """The process is gone. Whatever it tries on the way out fails the same way."""


@dataclass
class Storm:
    kinds: list[str]
    left: int
    ends: datetime
    # A heavy one hits most reads, and so outlasts the service's own retries.
    heavy: bool


class Faults:
    def __init__(self, run):
        self._run, self._random, self._clock = run, run.random, run.clock
        self.storm = None
        # Off while the simulation itself uses storage, and for whoever cuts into a pass.
        self.armed = self.crashed = False
        # Outages hit those who cut in as well.
        self.in_trigger = False
        # Somebody else is acting while a worker waits in the middle of its run.
        self.is_cutting_in = False
        self._next_reply = None
        self._calls_since_intent = 99

    def start_storm(self):
        random = self._random
        if heavy := random.random() < 0.3:
            likelier = ("stale read", "partial list", "storage fails", "storage stalls")
            kinds = [random.choice([*_OVER_HTTP, *likelier])]
        else:
            kinds = random.sample([*_AT_A_CALL, *_ANYWHERE[:2]], random.randint(2, 5))
        left = random.randint(5, 30) if heavy else random.randint(1, 4)
        self.storm = Storm(kinds, left, self._clock() + 40 * MINUTE, heavy)

    def around(self, label, call, *, changes, in_storage, half=None):
        """Make the call, or something else. `half` makes only a part of a batch."""
        if self.crashed:
            raise Crash
        if changes:
            self._run.clocks.before_change(label)
        if self.armed:
            self._end_if_out_of_time(label)
        kind = self._draw(label, changes, in_storage) if self.armed else None
        if kind in _OVER_HTTP:
            self._next_reply = kind
            return call()
        if kind is None or (kind == "half a batch" and not half):
            return call()
        if kind == "storage stalls":
            self._clock.advance(self._random.choice([1, 2, 4]) * MINUTE)
            self.note(kind, label)
            self._end_if_out_of_time(label)
            return call()
        self.note(kind, label)
        if kind in ("crash after a call", "storage reply lost"):
            call()
        elif kind == "half a batch":
            half()
        if kind in _IN_STORAGE:
            raise StorageError("Storage did not answer; try again.")
        if kind.startswith("crash"):
            self.crashed = True
            raise Crash
        self._cut_in(kind)
        return call()

    def reply_to(self, request):
        """The sandbox's hook."""
        kind, self._next_reply = self._next_reply, None
        if kind == "PIM asks for a licence" and not request.is_pim:
            return None
        if kind:
            return _OVER_HTTP[kind](self._random.choice)
        outages = self._run.memory.outages
        if request.service == "graph" and "graph" in outages:
            return Fault.fail(503)
        if request.service == "graph" and not request.is_pim:
            return None
        scope = request.path.lower().partition("/providers/microsoft.authorization/")[0]
        if request.is_graph_pim:
            scope = graph_calls.shard_called(request)
        if request.collection and outages.get("shard") == shard_of(scope):
            return Fault.fail(self._run.outage_status)
        if "policy reads" in outages and _reads_a_policy(request):
            return Fault.hang()
        if "speed" in outages and request.service in ("arm", "graph"):
            return Fault.slow(outages["speed"] if request.is_write else 1)
        refused = request.is_write and outages.get("writes", "nobody").encode() in request.body
        return Fault.fail(self._run.outage_status) if refused else None

    def after_http(self, label, kind, call):
        """A fault of lists counts only if the sandbox found a list to spoil."""
        if kind and call.fault:
            self.note(_OF_LISTS.get(call.fault, kind), label)
            if Request(call.method, call.url).is_graph_pim:
                self._run.trace.count("graph", kind)

    @property
    def fired(self):
        return self._run.memory.faults

    @property
    def next_reply(self):
        return self._next_reply

    def note(self, kind, label=""):
        memory = self._run.memory
        self._run.trace.note("fault", kind, label)
        memory.faults += 1
        memory.last_fault = self._clock()
        self._run.timing.note_fault()
        if kind == "stale read":
            memory.last_stale_read = self._clock()
        if kind == "partial list" and label.endswith("/descendants"):
            memory.doubt_the_tree()
        if kind == "partial list" and label.lower().endswith(("schedules", "instances")):
            memory.last_short_grant_list = self._clock()
            memory.doubt_new_approvals(in_entra="/graph/" in label)
        if kind == "partial list" and "/graph/" in label and label.endswith("ScheduleRequests"):
            self._run.audit_trail.note_short_request_list()
        # These lists are kept for an hour.
        kept = ("/roledefinitions", "/resourcegroups")
        if kind == "partial list" and label.lower().endswith(kept):
            memory.last_short_list = self._clock()
        if kind == "partial list" and label.lower().endswith(("/resourcegroups", "/descendants")):
            memory.doubt_the_patterns()
        if self.storm:
            self.storm.left -= 1

    def _end_if_out_of_time(self, label):
        """The host ends a function that is over its time, and its leases are left to run out."""
        if self._run.timing.elapsed > TIME_LIMIT:
            self._run.timing.check_kill()
            self.note("time limit", label)
            self.crashed = True
            raise Crash

    def _draw(self, label, changes, in_storage):
        self._calls_since_intent = 0 if "insert Intents" in label else self._calls_since_intent + 1
        storm = self.storm
        if storm is None or storm.left <= 0 or self._clock() > storm.ends:
            self.storm = None
            return None
        # Most harm can be done around a write to Azure.
        if storm.heavy:
            odds = 0.1 if in_storage else 0.7
        elif self._calls_since_intent < 7:
            odds = 0.15 if in_storage else 0.5
        else:
            odds = 0.06 if changes or not in_storage else 0.015
        if self._random.random() >= odds:
            return None
        other_side = _OVER_HTTP if in_storage else _IN_STORAGE
        kinds = [kind for kind in storm.kinds if kind not in other_side]
        return self._random.choice(kinds) if kinds else None

    def _cut_in(self, kind):
        run, self.armed, self.is_cutting_in = self._run, False, True
        if "lost lease" in kind:
            self._clock.advance(timedelta(seconds=self._random.randint(61, 150)))
            run.service.lose_leases()
        if kind.startswith("second worker"):
            run.service.run_a_second_worker()
        elif kind.startswith("command"):
            run.service.run_the_command()
        elif kind.startswith("somebody"):
            run.act()
        run.memory.last_fault = self._clock()
        run.trace.say("fault", "the first worker goes on")
        self.armed, self.is_cutting_in = True, False


def _reads_a_policy(request):
    return not request.is_write and request.collection.startswith("rolemanagementpolic")
