"""Follow-up circuits that turn UNCERTAIN into an answer."""

from qverdict.attribution.probes.loop import investigate
from qverdict.attribution.probes.model import Probe
from qverdict.attribution.probes.plan import plan_probes
from qverdict.attribution.probes.verdict import weigh_probes

__all__ = ["Probe", "investigate", "plan_probes", "weigh_probes"]
