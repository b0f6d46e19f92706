"""Runs a suite, or the races whose names contain the argument. A suite rewrites its results."""

import subprocess
import sys
from pathlib import Path

import curve_races
import defaults
import large
import overview
import report
import turns
from races import Race
from suites import RACES, SUITES

DOCS = Path(__file__).parents[2] / "docs"
FURTHER = {"trees": defaults.compare, "curves": curve_races.reliability}


def run(race: Race) -> report.Outcome:
    print(race.name, file=sys.stderr)
    return report.Outcome(race, turns.measure(race))


def run_sweep(*filters: str) -> None:
    """In a process of its own, since it forks, and this one may have started threads."""
    subprocess.run([sys.executable, Path(__file__).with_name("sweep.py"), *filters], check=True)


def run_suite(suite: str) -> None:
    outcomes = [run(race) for race in SUITES[suite]]
    print(report.tables(outcomes))
    further = [FURTHER[suite]()] if suite in FURTHER else []
    report.publish(suite, outcomes, further, DOCS)
    overview.draw(DOCS)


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
    if only:
        return run_suite(only)
    run_sweep()
    for suite in SUITES:
        run_suite(suite)
    large.publish()


if __name__ == "__main__":
    main(*sys.argv[1:])
