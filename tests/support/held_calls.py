"""Counts how many calls to PIM are in flight at once."""

import threading


class Held:
    """Holds PIM's calls in the tenant until they are let go, and counts them."""

    def __init__(self, tenant):
        self.count, self.changed, self.go = 0, threading.Condition(), threading.Event()
        tenant.fault = self._hold

    def _hold(self, request):
        if request.is_pim:
            with self.changed:
                self.count += 1
                self.changed.notify_all()
            self.go.wait(30)

    def settles_at(self, count):
        with self.changed:
            reached = self.changed.wait_for(lambda: self.count >= count, 30)
            return reached and not self.changed.wait_for(lambda: self.count > count, 0.2)
