"""Follow-up circuits that turn UNCERTAIN into an answer."""

from qverdict.probes.model import Probe
from qverdict.probes.plan import plan_probes
from qverdict.probes.verdict import weigh_probes

__all__ = ["Probe", "plan_probes", "weigh_probes"]
