"""Keeps an approval from counting until, under `Approvers`, the service may let it."""

from collections import defaultdict

# Whoever edits a row straight in storage.
UNKNOWN = ""


class SecondPerson:
    def __init__(self, memory):
        self._memory, self._estate = memory, memory.actual.estate
        self.waiting = defaultdict(list)
        # Who last changed each row, if the service must know of that and no approval has followed.
        self._editors = {}

    def note_edit(self, id_, row, editor):
        """Called before the edit. An edit to one that has not been read may undo it unseen."""
        possible = self._memory.possible
        old = possible[0].rows.get(id_)
        was_read = all(v.rows.get(id_) == old and id_ not in v.invalid for v in possible)
        if row is None or not was_read:
            self._editors.pop(id_, None)
        elif old is None or _asks_for(old) != _asks_for(row):
            self._editors[id_] = editor

    def void(self, hold):
        for approvals in self.waiting.values():
            approvals[:] = [each for each in approvals if each.hold != hold]

    def release(self):
        """Hands on each approval that may count by now."""
        while key := next(filter(self._may_count, self.waiting), None):
            for approval in self.waiting.pop(key):
                self._memory.approvals.add(key, approval)
            for desired in self._memory.possible:
                for id_ in _rows_of(desired, key):
                    self._editors.pop(id_, None)

    def _may_count(self, key):
        people = {each.by for each in self.waiting[key]}
        return bool(people) and any(self._are_enough(people, key, v) for v in self._memory.possible)

    def _are_enough(self, people, key, desired):
        listed = desired.rules(key.scope).approvers
        if not listed:
            return not desired.lacks_approvers(key.scope)
        members = self._estate.members
        approvers = {person for each in listed for person in members.get(each, [each])}
        # A group is read when an approval is judged, and Graph lists no deleted member.
        tenant = self._estate.tenant
        inside = {m for m in members.get(key.principal, ()) if not tenant.principal(m).deleted}
        people = (people & approvers) - inside - {key.principal}
        editors = {self._editors.get(id_) for id_ in _rows_of(desired, key)}
        if len(self._memory.possible) > 1 or self._memory.lingering(key):
            editors = set()
        # A storage fault can cost an editor their name. They may then be one of the two.
        return len(people) >= 2 or (UNKNOWN not in editors and bool(people - editors))


def _asks_for(row):
    return row.scope.lower(), row.role, row.principal, row.type, row.state, row.terms


def _rows_of(desired, key):
    return [id_ for id_, row in desired.grant_rows.items() if desired.speaks_of(row, key)]
