"""Records what the checked-out release stores, does and offers, in tests/release/VERSION/.

Run it once for each release, in a checkout of that release, and commit the new folder:

    git worktree add ../release COMMIT
    cd ../release
    python -m tests.release.record 0.2.0

Use the Python of a development environment. If the release is older than these scripts, first copy
tests/release/ into the checkout. Never record a version with any other code than its own.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.release import (
    behaviour,
    interface,
    outputs,
    recordings,
    results,
    scenarios,
    stored_states,
)
from tests.release.replay_world import ReplayWorld


def recorded_state(build):
    lived, earlier, sequels = build()
    recording = lived.recording()
    opened = behaviour.opened(ReplayWorld.restored(recording), earlier)
    played = {
        name: _played(ReplayWorld.restored(recording), recording, m) for name, m in sequels.items()
    }
    # The copy must be as good as the world that it was taken from.
    name, moments = next(iter(sequels.items()))
    assert behaviour.opened(lived, earlier) == opened
    assert _played(lived, recording, moments)["moments"] == played[name]["moments"]
    return recording | {"earlier": earlier, "opened": opened, "sequels": played}


def _played(world, recording, moments):
    before = behaviour.audited(world)
    seen, fields = behaviour.follow(world, recording, moments)
    return {
        "moments": [moment | each for moment, each in zip(moments, seen, strict=True)],
        "audited": behaviour.audited(world)[len(before) :],
        "fields": fields,
    }


def recorded_interface(version):
    hold = recordings.read(version, "busy")["opened"]["approve"][0]["id"]
    played = scenarios.scenarios(hold)
    for scenario in played.values():
        with TemporaryDirectory() as folder:
            scenario["result"] = results.of_scenario(
                version, scenario, scenarios.FILES, Path(folder)
            )
    with TemporaryDirectory() as folder:
        demo = outputs.of_demo(version, Path(folder))
    return {
        "declared": interface.declared(),
        "service": outputs.of_service(version),
        "demo": demo,
        "files": scenarios.FILES,
        "scenarios": played,
    }


def main(version):
    if (recordings.FOLDER / version).exists():
        sys.exit(f"{version} is recorded already, and a recording never changes.")
    for build in (stored_states.busy, stored_states.paused, stored_states.owners):
        recordings.write(version, build.__name__, recorded_state(build))
    recordings.write(version, "interface", recorded_interface(version))


if __name__ == "__main__":
    if len(sys.argv) != 2 or not sys.argv[1][:1].isdigit():
        sys.exit(__doc__)
    main(sys.argv[1])
