"""Every race, by the section of docs/performance.md that it belongs to."""

import linear_races
import tree_races

SUITES = {"trees": tree_races.RACES, "linear": linear_races.RACES}
RACES = [race for races in SUITES.values() for race in races]
