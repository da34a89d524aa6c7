"""Grids of simulations that can be stopped, resumed and spread over a cluster."""

from qverdict.advantage.study.plan import Study, load_study
from qverdict.advantage.study.results import Results
from qverdict.advantage.study.running import run_study

__all__ = ["Results", "Study", "load_study", "run_study"]
