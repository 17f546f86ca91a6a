"""Settings that say how to read a company's own logs."""

from stream.settings.base import Section


class InputSettings(Section):
    pass


class MappingSettings(Section):
    pass
