"""Holds each call of a trigger to its time, and to doing first what cannot wait."""

from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from tests.simulation.keys_and_times import DAY, HOUR, MINUTE, Key
from tests.simulation.trace import BrokenPromise

_WAITS_FOR_POLICIES = 2 * MINUTE


@dataclass
class Invocation:
    started: datetime
    # A passing fault can hold up anything for any time. A lasting one is no such excuse.
    is_disturbed: bool = False
    # The last policy that it has written though nothing urgent hung on it.
    idle_policy: Key | None = None


class Timing:
    def __init__(self, memory, trace):
        self._memory, self._clock, self._trace = memory, memory.clock, trace
        # A second worker's call comes in the middle of the first's.
        self._running = []

    @contextmanager
    def invocation(self):
        self._running.append(Invocation(self._clock()))
        try:
            yield
        finally:
            self._running.pop()

    @property
    def elapsed(self):
        return self._clock() - self._running[-1].started

    def note_fault(self):
        for invocation in self._running:
            invocation.is_disturbed = True

    def check_kill(self):
        if not self._running[-1].is_disturbed:
            raise BrokenPromise(7, "A trigger ran until the host ended it.")

    def judge(self, key, old, new):
        """`key` has just been changed by the service or the command."""
        if not self._running or self._running[-1].is_disturbed:
            return
        invocation = self._running[-1]
        if key.type == "policy" and self._can_wait(key):
            invocation.idle_policy = key
        elif key.principal and old and key.type != "activation":
            if new is None and "policy reads" in self._memory.outages:
                self._check_wait(key)
            if invocation.idle_policy and self._is_urgent(key, old, new):
                raise BrokenPromise(
                    1, f"{key} was urgent, and came after {invocation.idle_policy}."
                )

    def _can_wait(self, policy):
        """Whether every grant under the policy is live, and far from its end."""
        memory, soon = self._memory, self._clock() + 2 * DAY
        keys = (k for k in memory.grant_keys() if k.policy == policy)
        grants = map(memory.picture.grants.get, keys)
        return all(grant and (grant.end is None or grant.end > soon) for grant in grants)

    def _is_urgent(self, key, old, new):
        if new is None:
            return all(desired.wish(key).kind == "absent" for desired in self._memory.possible)
        extended = old.end and (new.end is None or new.end > old.end)
        return extended and old.end < self._running[-1].started + HOUR

    def _check_wait(self, key):
        self._trace.count("told", "removals timed while policy reads hang")
        if self.elapsed > _WAITS_FOR_POLICIES:
            raise BrokenPromise(7, f"Removing {key} waited {self.elapsed} for policy reads.")
