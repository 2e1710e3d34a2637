"""Measures grokd beside its baselines, and prints a Markdown table.

Exits with 1 if an output is wrong or a "must" is missed.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from harness.paths import BUILD
from suite import (
    bridge,
    calls,
    cluster,
    console,
    footprint,
    handover,
    history,
    isolation,
    jobs,
    sandbox,
    schedules,
    streaming,
    translation,
    warm,
)
from suite.report import HEADER, write_chart
from suite.rig import Rig

GROUPS = {
    group.__name__: group
    for group in (
        translation.translate,
        translation.store,
        streaming.stream,
        streaming.fan_out,
        streaming.latency,
        calls.real_cli,
        warm.warm,
        sandbox.sandbox,
        history.history,
        calls.growth,
        isolation.isolation,
        footprint.memory,
        footprint.disk,
        calls.other_calls,
        bridge.bridge,
        jobs.jobs,
        handover.takeover,
        handover.restart,
        schedules.schedules,
        cluster.cluster,
        console.console,
    )
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run.sh", description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; default: all")
    parser.add_argument("--corpus", choices=["held-out", "tuning"], default="held-out")
    parser.add_argument("--quick", action="store_true", help="fewer repeats, turns and sessions")
    parser.add_argument("--chart", type=Path, help="write a chart to this SVG file")
    options = parser.parse_args()
    if unknown := set(options.groups) - GROUPS.keys():
        parser.error(f"there is no group {', '.join(sorted(unknown))}")

    rows = []
    print(HEADER)
    # Not under /tmp, which may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=BUILD) as directory:
        rig = Rig(Path(directory), options.corpus, options.quick)
        for name in options.groups or GROUPS:
            for row in GROUPS[name](rig):
                print(row.markdown(), flush=True)
                rows.append(row)
    if options.chart:
        write_chart(rows, options.chart)
    return int(any(row.is_missed for row in rows))


if __name__ == "__main__":
    sys.exit(main())
