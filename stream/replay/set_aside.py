"""Where malformed records go."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

import msgspec

from stream.files import opened
from stream.inputs.rejects import Reject

SHOWN = 5


class SetAside:
    """Says the first few, and writes all of them to `file` as JSON Lines."""

    def __init__(self, say: Callable[[str], None], file: BinaryIO | None) -> None:
        self._say, self._file = say, file
        self.count = 0

    def __call__(self, reject: Reject) -> None:
        self.count += 1
        if self.count <= SHOWN:
            self._say(f"{reject.place}: {reject.reason}: {reject.message}")
        elif self.count == SHOWN + 1 and not self._file:
            self._say("More records are set aside: --rejects FILE lists them all.")
        if self._file:
            fields = {name: text.encode(errors="backslashreplace").decode() for name, text in reject._asdict().items()}
            self._file.write(msgspec.json.encode(fields) + b"\n")


@contextmanager
def setting_aside(say: Callable[[str], None], path: Path | None) -> Iterator[SetAside]:
    with opened(path) if path else nullcontext() as file:
        yield SetAside(say, file)
