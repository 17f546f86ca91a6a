"""Settings that say how to read a company's own logs."""

from pathlib import Path

from pydantic import Field

from stream.settings.base import Section


class InputSettings(Section):
    encoding: str = Field("utf-8", description="The encoding of text files, such as `cp1252` or `utf-16`.")
    memory_mb: float = Field(128, gt=0, description="Events beyond about this size are sorted on disk.")
    temp_dir: Path | None = Field(None, description="Where they are sorted. Without one, the system's folder is used.")


class MappingSettings(Section):
    pass
