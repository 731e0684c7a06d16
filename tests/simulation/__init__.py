"""A seeded simulation that checks the Promises of docs/safety.md.

The real triggers run against the sandbox on a simulated clock. A seed picks the tenant
(estate.py), what admins type (admins.py), what other people do (approvers.py, engineer.py,
responder.py, other_people.py) and what goes wrong (faults.py).

The oracle (oracle/) knows only what the admins meant and what the tenant holds,
and imports nothing of the product. run.py ties them together.

The tenant is small and half of all deeds are aimed at the grant that is being written, so that they
collide. Steps are minutes apart around each event, and quiet sweeps are skipped. Near the end the
faults stop, typos are mended, bounds are lifted and every hold is approved. A seed gives the same
trace in any process, for a given commit.
"""
