"""Scores to figures: metrics, NIST's costs, plots and the report."""

from sre.evaluation.costs import COSTS, Cost
from sre.evaluation.metrics import Metrics
from sre.evaluation.study import evaluate

__all__ = ["COSTS", "Cost", "Metrics", "evaluate"]
