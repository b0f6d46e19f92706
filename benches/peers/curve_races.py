"""The races of curve fitting, and how often each library finds NIST's minima."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import nist
import numpy as np
from datasets import DATA, Split
from races import OURS, Race
from report import markdown

FORMULA = "a * exp(-0.5 * ((x - centre) / width) ** 2) + c"
START = [2.0, 0.3, 1.5, 0.0]


def peak(x: Any, a: float, centre: float, width: float, c: float) -> Any:
    return a * np.exp(-0.5 * ((x - centre) / width) ** 2) + c


def opaque_peak(x: Any, a: float, centre: float, width: float, c: float) -> Any:
    return peak(x, a, centre, width, c) if width else x


def jacobian(x: Any, a: float, centre: float, width: float, c: float) -> Any:
    z = (x - centre) / width
    bell = np.exp(-0.5 * z * z)
    slope = a / width * bell * z
    return np.array([bell, slope, slope * z, np.ones_like(x)]).T


def peaks(n_curves: int, n_points: int) -> Split:
    random, x = np.random.default_rng(0), np.linspace(-5, 5, n_points)
    truth = random.uniform([2, -1, 0.7, 0], [4, 1, 1.5, 1], (n_curves, 4))
    Y = peak(x, *truth.T[..., None]) + 0.1 * random.standard_normal((n_curves, n_points))
    return Split(x, x, Y, Y)


class Fitter:
    def __init__(self, module: str, model: Any, **options: Any) -> None:
        self.library, self.model, self.options = import_module(module), model, options

    def fit(self, x: Any, Y: Any) -> None:
        if len(Y) > 1 and hasattr(self.library, "curve_fit_many"):
            self.found = self.library.curve_fit_many(self.model, x, Y, START).x
        else:
            self.found = [
                self.library.curve_fit(self.model, x, y, START, **self.options)[0] for y in Y
            ]


def squares(fitter: Fitter, data: Split) -> float:
    return float(
        ((peak(data.X_train, *np.transpose(fitter.found)[..., None]) - data.y_train) ** 2).sum()
    )


def race(name: str, shape: tuple[int, int], route: str, floor: float | None) -> Race:
    model = {"formula": FORMULA, "traced": peak, "callback": opaque_peak}[route]
    contenders: dict[str, Callable[[bool], Fitter]] = {OURS: lambda _: Fitter("ironfit", model)}
    if route == "callback":
        contenders["SciPy"] = lambda _: Fitter("scipy.optimize", model, ftol=1e-15, xtol=1e-15)
    else:
        contenders["SciPy"] = lambda _: Fitter("scipy.optimize", peak)
        contenders["SciPy with jac"] = lambda _: Fitter("scipy.optimize", peak, jac=jacobian)
    work = f"{shape[1]:,} points" if shape[0] == 1 else f"{shape[0]:,} curves of {shape[1]:,}"
    return Race(
        f"curve-{name}-{route}",
        work,
        lambda: peaks(*shape),
        contenders,
        {"fit": floor} if floor else {},
        objective=squares,
        slack=1e-9,
    )


def reliability() -> str:
    problems = [nist.read(path) for path in sorted((DATA / "nist" / "nls").iterdir())]
    rows = []
    for name, module in {OURS: "ironfit", "SciPy": "scipy.optimize"}.items():
        fit = import_module(module).curve_fit
        rows.append(
            [
                name,
                str(nist.count_certified(problems, fit)),
                str(nist.count_perturbed(problems, fit, 40)),
            ]
        )
    return (
        "### NIST's 27 problems, with default settings\n\n"
        "A certified fit has 6 digits of the parameters and, but for Lanczos1, 4 of the "
        "standard errors. A perturbed\n"
        "start is NIST's times log-normal factors with sigma 0.5, and succeeds within 0.1% "
        "of the least sum of squares.\n\n"
    ) + markdown(
        ["`curve_fit`", "Certified, of 54", f"From perturbed starts, of {40 * len(problems):,}"],
        rows,
    )


SIZES = {
    "1m": ((1, 1_000_000), 5),
    "many": ((10_000, 100), 20),
    "small": ((1, 100), 2),
    "5k": ((1, 5_000), None),
    "short": ((10_000, 16), None),
}
RACES = [
    race(name, shape, route, floor and (1 if route == "callback" else floor))
    for name, (shape, floor) in SIZES.items()
    for route in ("formula", "traced", "callback")[: 3 if shape[0] == 1 else 2]
]
