import gc
import time
import weakref

from stream.memory import Collector


class Cycle:
    def __init__(self):
        self.itself = self


def dropped(*, long_lived):
    cycle = Cycle()
    if long_lived:
        gc.freeze()
    return weakref.ref(cycle)


def test_long_lived_garbage_goes_after_a_failure_but_at_most_once_a_minute():
    collector, now_s = Collector(), time.monotonic()
    try:
        old, young = dropped(long_lived=True), dropped(long_lived=False)
        collector.collect(now_s)
        assert old() and not young()
        collector.state_dropped()
        collector.collect(now_s + 1)
        assert not old()

        old = dropped(long_lived=True)
        collector.state_dropped()
        collector.collect(now_s + 30)
        assert old()
        collector.collect(now_s + 62)
        assert not old()
    finally:
        gc.unfreeze()
