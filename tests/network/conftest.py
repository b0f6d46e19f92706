import network_peers as peers
import pandas as pd
import pytest
from ironfit import BayesianNetwork


@pytest.fixture(scope="session")
def alarm(data_file):
    """As pyAgrum holds it."""
    return peers.read(data_file("networks/alarm.bif"))


@pytest.fixture(scope="session")
def lawn():
    return BayesianNetwork.from_tables(
        {
            "sky": [0.5, 0.3, 0.2],
            "hose": [[0.4, 0.6], [0.8, 0.2], [1.0, 0.0]],
            "rain": [[1.0, 0.0], [0.6, 0.4], [0.1, 0.9]],
            "wet": [[[1.0, 0.0], [0.2, 0.8]], [[0.1, 0.9], [0.02, 0.98]]],
        },
        [("sky", "hose"), ("sky", "rain"), ("rain", "wet"), ("hose", "wet")],
        {"sky": ["sun", "cloud", "storm"], "wet": ["no", "yes"]},
    )


@pytest.fixture(scope="session")
def days(lawn):
    return pd.DataFrame(lawn.sample(5_000, random_state=0))
