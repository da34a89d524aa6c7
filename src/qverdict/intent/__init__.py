"""Whether a circuit's ideal behaviour is the intended one."""

from qverdict.intent.check import check_logic
from qverdict.intent.result import LogicResult

__all__ = ["LogicResult", "check_logic"]
