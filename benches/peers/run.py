"""Runs a suite, or the races whose names contain the argument. A suite rewrites its results."""

import json
import subprocess
import sys
from pathlib import Path

import curve_races
import defaults
import large
import overview
import report
from races import Race
from suites import RACES, SUITES

DOCS = Path(__file__).parents[2] / "docs"
FURTHER = {"trees": defaults.compare, "curves": curve_races.reliability}


def run(race: Race) -> report.Outcome:
    results = {}
    for contender in race.contenders:
        print(f"{race.name}: {contender}", file=sys.stderr)
        command = [
            # adelie needs NumPy 1, and so an environment of its own.
            str(Path(sys.prefix, "adelie/bin/python")) if contender == "adelie" else sys.executable,
            str(Path(__file__).with_name("contender.py")),
            race.name,
            contender,
        ]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        results[contender] = json.loads(printed.splitlines()[-1])
    return report.Outcome(race, results)


def run_sweep(*filters: str) -> None:
    """In a process of its own, since it forks, and this one may have started threads."""
    subprocess.run([sys.executable, Path(__file__).with_name("sweep.py"), *filters], check=True)


def main(only: str = "", *filters: str) -> None:
    if only == "sweep":
        return run_sweep(*filters)
    if only == "large":
        return large.publish()
    if only and only not in SUITES:
        races = [race for race in RACES if only in race.name]
        if not races:
            sys.exit(f"No suite is named {only!r}, and no race has that in its name.")
        return print(report.tables([run(race) for race in races]))
    for suite in [only] if only else SUITES:
        outcomes = [run(race) for race in SUITES[suite]]
        print(report.tables(outcomes))
        further = [FURTHER[suite]()] if suite in FURTHER else []
        report.publish(suite, outcomes, further, DOCS)
        overview.draw(DOCS)
    if not only:
        large.publish()
        run_sweep()


if __name__ == "__main__":
    main(*sys.argv[1:])
