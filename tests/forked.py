"""Workers that start at once, being forked from a process that has already loaded everything."""

import multiprocessing
import os
import signal

from tests.workers import Fleet

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.preload"])


class ForkedFleet(Fleet):
    def launch(self, environment, log, roles=()):
        return _Forked(environment, log, roles)


class _Forked:
    """Has the methods of `subprocess.Popen` that a fleet uses."""

    def __init__(self, environment, log, roles):
        self._trap = _context.RawArray("c", 64)
        self._process = _context.Process(target=_work, args=(environment, log, roles, self._trap), daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def die_at(self, role, step):
        """Make the worker kill itself when that role next passes that step of a commit."""
        self._trap.value = f"{role} {step}".encode()

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout_s):
        self._process.join(timeout_s)
        return self._process.exitcode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)


def _work(environment, log, roles, trap):
    from stream.cli import main
    from stream.kafka import transactions

    def passed(role, step):
        if trap.value == f"{role} {step}".encode():
            os.kill(os.getpid(), signal.SIGKILL)

    transactions.passed = passed
    os.environ.update(environment)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    main(["worker", *(f"--role={role}" for role in roles)])
