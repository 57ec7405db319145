"""Scores to figures: metrics, NIST's costs, plots and the report."""

from sre.evaluation.comparison import evaluate
from sre.evaluation.costs import COSTS, Cost
from sre.evaluation.metrics import Metrics

__all__ = ["COSTS", "Cost", "Metrics", "evaluate"]
