"""Sees each of the service's calls on its way to the tenant, and puts each write to the oracle."""

from tests.simulation import graph_calls
from tests.simulation.keys_and_times import Key, is_entra, is_group
from tests.simulation.trace import BrokenPromise, OracleError

_TYPES = {
    "roleeligibilityschedulerequests": "eligible",
    "roleassignmentschedulerequests": "active",
    "roleassignments": "rbac",
    "rolemanagementpolicies": "policy",
    "roledefinitions": "role",
}


class WriteMonitor:
    def __init__(self, run):
        self._run, self._tenant, self._memory = run, run.tenant, run.memory
        # When each write was sent, and to what.
        self.writes = []

    def on_call(self, label, send, request):
        """`request` is None for a GET."""
        faults = self._run.faults

        def call():
            kind = faults.next_reply
            try:
                return self._write(request, send) if request and request.is_write else send()
            finally:
                if self._tenant.calls:
                    made = self._tenant.calls.pop()
                    faults.after_http(label, kind, made)
                    if not request:
                        self._run.record.after_read(label, made)

        return faults.around(label, call, changes=bool(request), in_storage=False)

    def catch_up(self):
        """Gives what has changed since the last look: each key, its old state and its new."""
        before, after, changes = self._memory.look(), self._memory.picture, []
        for old, new in zip(before, after, strict=True):
            changed = sorted(key for key in {*old, *new} if old.get(key) is not new.get(key))
            changes += ((key, old.get(key), new.get(key)) for key in changed)
        for key, old, _ in changes:
            if key.principal and old and old.ended_why == "expired":
                self._run.trace.say("azure", f"{key} ended at {old.ended:%b %d %H:%M}")
                self._run.duties.lapsed(key, old)
            if key.principal and old and old.ended_why in ("expired", "displaced"):
                self._run.audit_trail.changed_by_others(key)
        return changes

    def _write(self, request, send):
        self.catch_up()
        key = self._subject(request)
        self._run.audit_trail.before_write(request, key)
        self._run.limits.before_write(key)
        policy, twins = self._policy(key), self._run.actual.with_twins(key)
        onboards = policy and is_group(key.scope) and not self._has_edited_policy(key.scope)
        try:
            return send()
        finally:
            try:
                self._judge(key, policy, twins, self._tenant.writes.pop(), onboards)
            except Exception as error:
                raise OracleError from error

    def _judge(self, key, policy, twins, call, onboards):
        run, memory = self._run, self._memory
        idle = memory.is_settled and not run.duties.has_need(key)
        changes = [each for each in self.catch_up() if not _went_by_itself(*each)]
        if onboards:
            # A write that changes no rule has PIM take the group on.
            changes = [each for each in changes if each[2].rules != policy.rules]
        if len(twins) > 1:
            changes = [each for each in changes if each[0] != key] + self._of_twins(key, twins)
        verb = call.request_type or call.method
        ends = "".join(f", ends {new.end:%b %d %Y}" for k, _, new in changes if _has_end(k, new))
        run.trace.say("service", f"{verb} {key} -> {call.status or 'no reply'}{ends}")
        run.trace.count("write", "sent")
        self.writes.append((run.clock(), key))
        run.focus = key
        for changed, old, new in changes:
            run.safety.judge(changed, policy if changed.type == "policy" else old, new)
            if changed == key:
                run.timing.judge(key, old, new)
            if (
                new is None
                and changed.principal
                and changed.type != "activation"
                and old.ended_why != "displaced"
            ):
                run.audit_trail.removed(changed, old)
                run.reporting.check_announced(changed, run.safety.unspared_since(changed, old))
        if changes:
            run.trace.count("write", _name_of(key, changes))
            run.audit_trail.made(key)
            if _name_of(key, changes) == "removal" and not 200 <= call.status < 300:
                memory.containment.note_unanswered_removal(key)
        elif idle:
            raise BrokenPromise(2, f"A write to {key} was sent, though nothing was due.")
        if not 200 <= call.status < 300 and not changes:
            if call.request_type == "AdminRemove" and is_entra(key.scope):
                run.safety.judge_refused_removal(key)
            run.duties.refused(key)

    def _has_edited_policy(self, scope):
        return any(key.scope == scope for key in self._memory.picture.policies)

    def _of_twins(self, key, twins):
        """The change to each twin that a write has replaced or deleted."""
        live = {grant.name: grant for grant in self._run.actual.with_twins(key)}
        changes = [(key, old, live.get(old.name)) for old in twins if old.ended]
        if changes:
            self._run.trace.count("write", "to a twin")
            self._memory.last_change = self._memory.changed_at[key] = self._run.clock()
        return changes

    def _policy(self, key):
        known = key.type == "policy" and self._tenant.scope_exists(key.scope)
        return self._tenant.policy(key.scope, key.role) if known and key.role else None

    def _subject(self, request):
        if request.service == "graph":
            return graph_calls.subject(self._run.actual, request)
        actual, type_ = self._run.actual, _TYPES[request.collection]
        scope = request.path.lower().rpartition("/providers/microsoft.authorization/")[0]
        name = request.path.lower().removesuffix("/cancel").rpartition("/")[2]
        about = request.json().get("properties", {}) if request.body else {}
        if type_ == "role":
            return Key("role", "", about.get("roleName") or actual.role_name(name))
        if type_ == "policy":
            edited = (p.role for p in self._tenant.policies() if (p.scope, p.name) == (scope, name))
            return actual.key_from(type_, scope, next(edited, name))
        if about:
            role = about["roleDefinitionId"].rpartition("/")[2]
            return actual.key_from(type_, scope, role, about["principalId"])
        named = (g for g in self._tenant.history() if name in (g.name, g.assignment))
        grant = next(named, None)
        return actual.key_of(grant)._replace(type=type_) if grant else Key(type_, scope, name)


def _went_by_itself(key, old, new):
    """A grant can run out during a slow write, and a last admin once another has been made."""
    return key.principal and new is None and old.ended_why in ("expired", "principal deleted")


def _has_end(key, new):
    return key.principal and new and new.end


def _name_of(key, changes):
    if not key.principal:
        return key.type
    _, old, new = next((change for change in changes if change[0] == key), changes[0])
    return "removal" if new is None else "renewal or update" if old else "grant"
