"""Whether a circuit's ideal behaviour is the intended one."""

from qverdict.attribution.logic.check import check_logic
from qverdict.attribution.logic.result import LogicResult

__all__ = ["LogicResult", "check_logic"]
