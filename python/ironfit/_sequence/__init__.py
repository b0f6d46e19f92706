"""Models of sequences."""

from .categorical import CategoricalHMM
from .crf import CRF
from .gaussian import GaussianHMM
from .spans import span_f1
from .tagger import HMMTagger

__all__ = ["CRF", "CategoricalHMM", "GaussianHMM", "HMMTagger", "span_f1"]
