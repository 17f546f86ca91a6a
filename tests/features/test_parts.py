import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from features.parts import PART, in_parts


def test_the_caller_does_everything_while_the_pool_is_busy():
    done, release = [], threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(release.wait)
        in_parts(lambda part: done.extend(range(*part)), 3 * PART + 1, pool)
        release.set()
    assert sorted(done) == list(range(3 * PART + 1))


def test_a_failure_on_another_thread_reaches_the_caller():
    started = threading.Event()

    def work(part):
        if part[0] == 0:
            started.set()
            raise ValueError("the first part")
        started.wait()

    with ThreadPoolExecutor(1) as pool, pytest.raises(ValueError, match="the first part"):
        in_parts(work, 2 * PART, pool)
