"""Settings of the kafka edge."""

from stream.settings.base import Section


class KafkaSettings(Section):
    pass
