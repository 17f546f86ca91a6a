"""Each fault. It starts with two healthy workers; whatever it kills is replaced afterwards."""

import signal
import time
from functools import partial

from stream.kafka.transactions import STEPS
from stream.metrics.status import ROLES
from tests.workers import eventually

SESSION_TIMEOUT_S = 3


def holder(run, role):
    """A worker that has work in this role. For a joiner it is not also the learner, if that can be helped."""

    def find():
        metrics = {worker: worker.metrics() for worker in run.fleet.alive}
        holders = [worker for worker, own in metrics.items() if own.get(("swing_worker_partitions", role))]
        return min(holders, key=lambda worker: metrics[worker]["swing_worker_partitions", "learner"], default=None)

    return eventually(find)


def kill_in_commit(role, step, run):
    worker = holder(run, role)
    worker.process.die_at(role, step)
    assert worker.process.wait(120) == -signal.SIGKILL


def kill_at_random(role, run):
    worker = holder(run, role)
    time.sleep(run.random.uniform(0, 1))
    worker.stop(signal.SIGKILL)


def freeze(role, run):
    """Past its group timeout, until another worker has taken over and committed. Then it wakes and tries to go on."""
    worker = holder(run, role)
    others = [other for other in run.fleet.alive if other is not worker]
    time.sleep(run.random.uniform(0, 1))
    before = len(others[0].events("assigned"))
    worker.process.send_signal(signal.SIGSTOP)
    eventually(lambda: len(others[0].events("assigned")) >= before + len(ROLES))
    run.wait_for_progress(others)
    worker.process.send_signal(signal.SIGCONT)


def scale_1_3_1(run):
    assert run.fleet.alive[0].stop() == 0
    run.wait_for_progress()
    run.fleet.start(), run.fleet.start()
    run.wait_for_progress()
    for worker in run.random.sample(run.fleet.alive, 2):
        assert worker.stop() == 0
    run.wait_for_progress()


def rebalance_during_restore(run):
    """A newcomer is frozen as it starts to restore, and woken once the next one has set off another rebalance."""
    assert holder(run, "learner").stop() == 0
    newcomer = run.fleet.start()
    deadline = time.monotonic() + 60
    while not any(event["role"] == "joiner" and event["partitions"] for event in newcomer.events("assigned")):
        assert time.monotonic() < deadline
        time.sleep(0.002)
    newcomer.process.send_signal(signal.SIGSTOP)
    last = run.fleet.start()
    eventually(lambda: last.events("started"))
    time.sleep(1)
    newcomer.process.send_signal(signal.SIGCONT)
    run.wait_for_progress()
    assert last.stop() == 0


def restart_broker(run):
    run.broker.stop(run.random.choice([signal.SIGTERM, signal.SIGKILL]))
    run.broker.start()


FAULTS = {
    **{f"kill -9 of the {role}: {step}": partial(kill_in_commit, role, step) for role in ROLES for step in STEPS},
    **{f"kill -9 of the {role} at random": partial(kill_at_random, role) for role in ("joiner", "learner")},
    **{f"frozen {role}": partial(freeze, role) for role in ("joiner", "learner")},
    "scaling 1, 3, 1": scale_1_3_1,
    "rebalance during a restore": rebalance_during_restore,
    "broker restart": restart_broker,
}
