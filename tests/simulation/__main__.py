"""python -m tests.simulation --seeds N: runs seeds on every core, and counts what happened."""

import argparse
import os
import signal
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context

from reconciler.sandbox import azurite
from tests.simulation.seeds import has_entra, run_seed

_GROUPS = {
    "run": "Simulated",
    "write": "Writes to Azure",
    "fault": "Faults",
    "graph": "Of those, on calls to Graph's PIM",
    "switch": "Seeds with a switch away from its default",
    "admin": "Admins",
    "approver": "Approvers",
    "engineer": "The engineer",
    "responder": "The responder",
    "others": "Other people",
    "reviewer": "The reviewer",
    "accident": "Accidents",
    "excuse": "Needs that were excused",
    "told": "Told",
    "record": "Live grants that `report --at` was checked for",
    "promise 9": "Checks of Promise 9",
}


def main():
    parser = argparse.ArgumentParser("python3 dev.py simulate", description=__doc__.split(": ")[1])
    parser.add_argument("--seeds", type=_positive, default=20, metavar="N", help="how many to run")
    parser.add_argument("--first", type=int, default=1, metavar="K", help="the first of them")
    parser.add_argument("--seed", type=int, metavar="S", help="run one, and print its whole trace")
    parser.add_argument("--azurite", action="store_true", help="use Azurite and HTTPS, not memory")
    parser.add_argument("--jobs", type=_positive, default=os.cpu_count(), help="processes to use")
    parser.add_argument("--entra", choices=("with", "without"), help="skip the other seeds")
    options = parser.parse_args()
    one = options.seed is not None
    seeds = [options.seed] if one else range(options.first, options.first + options.seeds)
    if options.entra and not one:
        seeds = [seed for seed in seeds if has_entra(seed) == (options.entra == "with")]
        if not seeds:
            parser.error(f"none of those seeds is one {options.entra} Entra")
    with ExitStack() as stack:
        connections = [None] * len(seeds)
        if options.azurite:
            running = stack.enter_context(azurite.start(accounts=len(seeds)))
            connections = [running.connection_string(account) for account in running.accounts]
        if one:
            outcome = run_seed(options.seed, connections[0], keep_trace=True)
            print(outcome.report(0) if outcome.failure else "\n".join(outcome.trace))
            print(f"Fingerprint of the trace: {outcome.fingerprint}")
            return int(bool(outcome.failure))
        # Workers start afresh on every system, as they must on some. Ctrl-C ends them at once.
        ctrl_c_ends_it = (signal.SIGINT, signal.SIG_DFL)
        pool = ProcessPoolExecutor(
            options.jobs, get_context("spawn"), initializer=signal.signal, initargs=ctrl_c_ends_it
        )
        stack.callback(pool.shutdown, cancel_futures=True)
        return _summarise(pool.map(run_seed, seeds, connections))


def _positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return int(text)


def _summarise(outcomes):
    counts, seconds, failed = Counter(), [], 0
    for outcome in outcomes:
        counts += outcome.counts
        seconds.append(outcome.seconds)
        if outcome.failure:
            print(outcome.report(1) if failed else outcome.report(), end="\n\n", flush=True)
            failed += 1
        elif len(seconds) % 100 == 0:
            print(f"{len(seconds):,} seeds so far, {failed} failed", file=sys.stderr)
    for group, title in _GROUPS.items():
        print(title)
        for (_, name), number in sorted(item for item in counts.items() if item[0][0] == group):
            print(f"{number:12,}  {name}")
    each = sum(seconds) / len(seconds)
    print(
        f"\n{len(seconds) - failed:,} seeds passed and {failed:,} failed; {each:.2f} s of CPU each."
    )
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
