"""Whether a circuit's ideal behaviour is the intended one."""

from qverdict.intent.check import check_circuit
from qverdict.intent.result import LogicResult

__all__ = ["LogicResult", "check_circuit"]
