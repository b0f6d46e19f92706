"""Runs the races whose names contain the argument. A full run rewrites docs/performance.md."""

import json
import subprocess
import sys
from pathlib import Path

import defaults
import report
from races import RACES, Race


def run(race: Race) -> report.Outcome:
    results = {}
    for contender in race.contenders:
        print(f"{race.name}: {contender}", file=sys.stderr)
        command = [
            sys.executable,
            str(Path(__file__).with_name("contender.py")),
            race.name,
            contender,
        ]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        results[contender] = json.loads(printed.splitlines()[-1])
    return report.Outcome(race, results)


def main(only: str = "") -> None:
    races = [race for race in RACES if only in race.name]
    if not races:
        sys.exit(f"No race has {only!r} in its name.")
    outcomes = [run(race) for race in races]
    print(report.tables(outcomes))
    if len(races) == len(RACES):
        report.publish(outcomes, defaults.compare(), Path(__file__).parents[2] / "docs")


if __name__ == "__main__":
    main(*sys.argv[1:])
