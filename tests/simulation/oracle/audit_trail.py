"""Promise 6's paper trail: an intent before each write, and each write in the audit table."""

from collections import Counter

from tests.simulation import graph_calls
from tests.simulation.keys_and_times import MINUTE, is_entra
from tests.simulation.trace import BrokenPromise

_LONGEST_PASS = 10 * MINUTE


class AuditTrail:
    def __init__(self, actual, tables):
        self._actual, self._tables = actual, tables
        self._made, self._hidden = Counter(), Counter()
        # When each grant that the service removed would have ended by itself.
        self._would_end = {}

    def before_write(self, request, key):
        """Looks for the GUID in the stored text, so as not to depend on how that is laid out."""
        stored = self._intents()
        name = request.segments[-1].lower()
        named = request.collection.endswith("requests") and name != "cancel"
        if named and request.service == "graph":
            name = graph_calls.intent_named(request)
        if not stored or (named and name not in stored) or key.principal not in stored:
            raise BrokenPromise(6, f"No intent was stored before the write to {key}.")

    def made(self, key):
        self._made[key] += 1

    def removed(self, key, grant):
        if grant.end:
            self._would_end[key] = grant.end

    def before_step(self, now):
        """From its old end on, a removed grant's absence is no sign of the removal."""
        for key, end in list(self._would_end.items()):
            if end <= now + _LONGEST_PASS:
                del self._would_end[key]
                self.changed_by_others(key)

    def changed_by_others(self, key):
        """Only PIM keeps requests. Any other write leaves no sign once somebody has undone it."""
        is_denied = self._actual.tenant.switches.graph_request_list == "forbidden"
        is_deleted = not self._actual.tenant.scope_exists(key.scope)
        lacks_requests = is_denied if is_entra(key.scope) else is_deleted
        has_no_request = key.type in ("rbac", "policy", "role") or lacks_requests
        if has_no_request and self._made[key]:
            self._hidden[key] += self._has_intent(key)

    def note_short_request_list(self):
        """A write in Entra leaves no sign while Graph omits both its request and its effect."""
        for key in self._made:
            if is_entra(key.scope) and self._has_intent(key):
                self._hidden[key] = max(self._hidden[key], 1)

    def check_audit(self, entries):
        recorded, unconfirmed = Counter(), Counter()
        for entry in entries:
            if entry.kind == "write" and entry.result != "refused":
                key = self._actual.key_from(entry.type, entry.scope, entry.role, entry.principal)
                # `unknown` is the truth where Azure would not say, for as long as it was asked.
                is_recorded = entry.result in ("accepted", "unknown")
                (recorded if is_recorded else unconfirmed)[key] += 1
        for key in sorted(self._made - recorded - (self._hidden & unconfirmed)):
            what = f"{key} was written {self._made[key]} times"
            raise BrokenPromise(6, f"{what}, and Audit has {recorded[key]} of them as accepted.")
        ids = Counter(entry.id for entry in entries if entry.kind == "write")
        if ids and max(ids.values()) > 1:
            raise BrokenPromise(6, f"Audit has request {ids.most_common(1)[0][0]} twice.")

    def check_nothing_is_left(self, queued):
        if any(self._tables.scan("Intents")):
            raise BrokenPromise(6, "An intent is still open, long after the last fault.")
        if queued:
            raise BrokenPromise(2, "The queue is not empty, long after the last fault.")

    def _has_intent(self, key):
        stored = self._intents()
        return bool(stored) and key.principal in stored and key.scope in stored

    def _intents(self):
        return " ".join(str(dict(row.values)) for row in self._tables.scan("Intents")).lower()
