"""Every race, by the section of docs/performance.md that it belongs to."""

import bayes_races
import curve_races
import evaluation_races
import kernel_races
import linear_races
import network_races
import neural_races
import sequence_races
import tree_races

SUITES = {
    "trees": tree_races.RACES,
    "linear": linear_races.RACES,
    "kernels": kernel_races.RACES,
    "curves": curve_races.RACES,
    "evaluation": evaluation_races.RACES,
    "neural": neural_races.RACES,
    "bayes": bayes_races.RACES + network_races.RACES,
    "sequences": sequence_races.RACES,
}
RACES = [race for races in SUITES.values() for race in races]
