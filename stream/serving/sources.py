"""Where a gate's model and catalogue come from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic
from typing import NamedTuple, Protocol

from stream import logs
from stream.errors import SwingError
from stream.events.blocks import Batch
from stream.events.pack import pack
from stream.events.schema import Ad
from stream.pipeline.knowledge import ModelFile
from stream.settings import Settings
from stream.version import Version

_RETRY_S = 600
"""Until ad files that were refused are read again unchanged. They may be a long log."""
_NO_CATALOGUE = "Requests that carry their ads' text need no such file"


@dataclass(frozen=True, slots=True)
class Served:
    version: Version
    pinned: bool = False
    written_s: float | None = None
    """When its file was written, if it came from one."""

    def age_s(self, now_s: float, ts_us: float) -> float:
        """A file ages from when it was written, however old its log was. Any other version ages in event time."""
        return (ts_us - self.version.model.trained_us) / 1e6 if self.written_s is None else now_s - self.written_s


class News(NamedTuple):
    """What has changed. None and empty mean that it has not."""

    served: Served | None = None
    ads: Sequence[Ad] = ()
    off: bool | None = None
    withdrawn: bool = False
    """There is no model any more."""


class Source(Protocol):
    def news(self) -> Iterator[News]:
        """What has changed since the last call. What was not taken to its end is offered again."""

    def close(self) -> None:
        """Let go of any connection. A later `news` makes a new one."""


class ModelFileSource:
    def __init__(self, path: str) -> None:
        self._path = Path(path).absolute()
        self._read: list[tuple[int, ...]] = []

    def news(self) -> Iterator[News]:
        if (marks := _marks([self._path])) != self._read:
            written_s, version = self._path.stat().st_mtime, ModelFile.load(self._path).version
            yield News(served=Served(version, written_s=written_s))
            self._read = marks
            logs.info("model_loaded", f"Serving version {version.model.number} from {self._path}.")

    def close(self) -> None:
        """No file stays open."""


class AdFiles:
    """Logs in any format that `swing replay` reads. All but their `ad` events is skipped."""

    def __init__(self, paths: list[str], settings: Settings) -> None:
        self._paths = paths
        self._settings = settings.model_copy(update={"input": settings.input.model_copy(update={"workers": 1})})
        self._read: list[tuple[int, ...]] = []
        self._refused: list[tuple[int, ...]] = []
        self._problem, self._retry_at_s = "", 0.0

    def news(self) -> Iterator[News]:
        from stream.inputs.sources import find_files

        files = find_files(self._paths)
        if (marks := _marks(files)) == self._refused and monotonic() < self._retry_at_s:
            raise SwingError(self._problem)
        if marks != self._read:
            try:
                ads = read_ads(files, self._settings)
            except SwingError as error:
                self._refused, self._problem, self._retry_at_s = marks, str(error), monotonic() + _RETRY_S
                raise
            yield News(ads=ads)
            self._read = marks
            logs.info("ads_loaded", f"Read {len(ads):,} ads from {', '.join(self._paths)}.")

    def close(self) -> None:
        """No file stays open."""


def read_ads(files: Sequence[str | Path], settings: Settings) -> list[Ad]:
    from stream.inputs.log import open_log
    from stream.inputs.rejects import Reject

    throttle, nothing = logs.Throttle(), pack([])

    def warn(reject: Reject) -> None:
        if throttle.allows(reject.reason):
            logs.warning("ad_rejected", f"{reject.place}: {reject.message}")

    def only_ads(batch: Batch) -> Batch:
        return replace(nothing, ads=batch.ads)

    with open_log(files, settings, on_reject=warn, keep=only_ads) as log:
        if not (ads := log.ads):
            raise SwingError(f"{', '.join(map(str, files))}: there is no `ad` event here. {_NO_CATALOGUE}")
        return ads


def _marks(files: Sequence[Path]) -> list[tuple[int, ...]]:
    """What changes when a file is rewritten or replaced."""
    try:
        return [(stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, files)]
    except OSError as error:
        raise SwingError(f"{error.filename}: {error.strerror}") from error
