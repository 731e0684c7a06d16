"""The story of one run, told so that a failure can be followed, and its counts."""

import hashlib
import re
from collections import Counter


class BrokenPromise(BaseException):
    """Not an Exception, so that no handler in the product can swallow it."""

    def __init__(self, promise, what):
        super().__init__(promise, what)
        self.promise, self.what = promise, what


class OracleError(BaseException):
    """The oracle itself failed. The product would take an Exception for a bad reply."""


class Trace:
    def __init__(self, clock):
        self._clock, self._start = clock, clock()
        self._lines = []
        self.labels = {}
        self.counts = Counter()

    def say(self, who, text):
        self._lines.append((self._clock(), who, text))

    def count(self, group, name):
        self.counts[group, name] += 1

    def note(self, group, name, text=""):
        self.count(group, name)
        self.say(group, f"{name}: {text}" if text else name)

    def lines(self):
        return [
            f"day {(time - self._start).days:3} {time:%b %d %H:%M:%S}  {who:8} {self.plain(text)}"
            for time, who, text in self._lines
        ]

    def plain(self, text):
        """With names in place of ids."""
        ids = "|".join(map(re.escape, sorted(self.labels, key=len, reverse=True)))
        text = re.sub(ids, lambda found: self.labels[found[0].lower()], text, flags=re.I)
        return re.sub(r"/resourcegroups|/providers/microsoft\.\w+", "", text, flags=re.I)

    def fingerprint(self):
        return hashlib.sha256(repr(self._lines).encode()).hexdigest()[:16]
