"""Where malformed records go."""

from collections.abc import Callable
from typing import BinaryIO

import msgspec

from stream.inputs.rejects import Reject

SHOWN = 5


class SetAside:
    """Says the first few, and writes all of them to `file` as JSON Lines."""

    def __init__(self, say: Callable[[str], None], file: BinaryIO | None) -> None:
        self._say, self._file = say, file
        self.first: list[Reject] = []
        self.count = 0

    def __call__(self, reject: Reject) -> None:
        self.count += 1
        if self.count <= SHOWN:
            self.first.append(reject)
            self._say(f"{reject.place}: {reject.reason}: {reject.message}")
        elif self.count == SHOWN + 1 and not self._file:
            self._say("More records are set aside: --rejects FILE lists them all.")
        if self._file:
            fields = {name: text.encode(errors="backslashreplace").decode() for name, text in reject._asdict().items()}
            self._file.write(msgspec.json.encode(fields) + b"\n")
