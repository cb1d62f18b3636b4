"""`--compare-runs`: finds the first operation at which runs of a command differ."""

from detlint.dynamic.compare.runs import compare_runs
from detlint.dynamic.compare.settings import CompareOutcome, CompareSettings

__all__ = ["CompareOutcome", "CompareSettings", "compare_runs"]
