import os

import pytest

from qverdict.errors import InputError
from qverdict.parallel import run_tasks


def test_one_worker_stays_in_this_process():
    assert dict(run_tasks(lambda _: os.getpid(), [0, 1], workers=1)) == {
        0: os.getpid(),
        1: os.getpid(),
    }


def test_a_dying_worker_loses_only_its_own_item():
    def square(number):
        return os._exit(1) if number == 2 else number**2

    results = dict(run_tasks(square, range(8), workers=2, if_killed=lambda _: "killed"))
    assert results == {number: number**2 for number in range(8)} | {2: "killed"}


def test_unusable_settings_are_named():
    with pytest.raises(InputError, match="workers must be at least 1"):
        list(run_tasks(abs, [1, 2], workers=0))
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="cannot be reached"):
        list(run_tasks(abs, [1, 2], scheduler="nonsense://"))
