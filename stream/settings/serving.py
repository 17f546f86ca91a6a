"""Settings of the serving edge."""

from stream.settings.base import Section


class ServeSettings(Section):
    pass
