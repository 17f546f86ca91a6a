"""The error that `features` raises for input that a user can mend."""


class FeatureError(ValueError):
    """A taxonomy file or an embedding model cannot be used. The message names the place and the cause."""
