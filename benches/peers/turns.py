"""Times a race's contenders in short turns, so that a change in the machine's speed hits all."""

import json
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from races import Race

#: For how many seconds each call is repeated, and in how many turns.
BUDGETS = {"fit": (1.0, 10), "predict": (0.3, 10), "one row": (0.1, 20), "explain": (0.2, 4)}
#: A call runs three times, unless it has taken this many seconds by then.
SLOW = 5
#: These compile or import themselves in their first fit.
LATE_STARTERS = ("skglm", "PyTorch")


class Contender:
    """A process that is stopped between its turns, lest its idle threads spin."""

    def __init__(self, process: Any) -> None:
        self.process = process

    def listen(self) -> Any:
        if not (line := self.process.stdout.readline()):
            sys.exit(f"{self.process.args[-1]} failed in {self.process.args[-2]}.")
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(line)

    def ask(self, *question: Any) -> Any:
        self.process.send_signal(signal.SIGCONT)
        print(json.dumps(question), file=self.process.stdin, flush=True)
        return self.listen()


@contextmanager
def started(race: Race, name: str) -> Iterator[Contender]:
    # adelie needs NumPy 1, and so an environment of its own.
    python = Path(sys.prefix, "adelie/bin/python") if name == "adelie" else sys.executable
    command = [python, Path(__file__).with_name("contender.py"), race.name, name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as it:
        try:
            yield Contender(it)
        except BaseException:
            it.kill()
            raise
        it.send_signal(signal.SIGCONT)


def measure(race: Race) -> dict[str, dict[str, Any]]:
    """For each contender: its loss and memory, and the quartiles of each call's time or None."""
    with ExitStack() as stack:
        field = {name: stack.enter_context(started(race, name)) for name in race.contenders}
        for contender in field.values():
            contender.listen()
        results = {name: it.ask() | dict.fromkeys(BUDGETS) for name, it in field.items()}
        for call, (seconds, n_turns) in BUDGETS.items():
            times: dict[str, list[float]] = {
                name: [it["first"]]
                * (call == "fit" and it["first"] > SLOW and name not in LATE_STARTERS)
                for name, it in results.items()
                if call in it["calls"]
            }
            while waiting := [
                name for name, it in times.items() if sum(it) < (SLOW if len(it) < 3 else seconds)
            ]:
                for name in waiting:
                    times[name] += field[name].ask(call, seconds / n_turns)
            for name, own in times.items():
                results[name][call] = list(np.quantile(own, [0.25, 0.5, 0.75]))
        return results
