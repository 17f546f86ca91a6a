"""Other settings to try in the same pass."""

import re

from stream.errors import SwingError
from stream.settings import Settings, load_settings
from stream.settings.stages import OBJECTIVES

SECTIONS = ("features", "learning", "policy")
"""The others shape the reading and the join, which all variants share."""
MAX_VARIANTS = 16


def variant_of(settings: Settings, changes: str) -> Settings:
    """
    >>> variant_of(Settings(), "policy.coverage=0.6, learning.model=perceptron").policy.objective
    ('coverage', 0.6)
    """
    given: dict[str, object] = {}
    for change in re.split(r"[,\s]+(?=\w+\.\w+\s*=)", changes.strip()):
        name, equals, value = (part.strip() for part in change.partition("="))
        if not equals:
            raise SwingError(f"--compare {change} should look like policy.keep_revenue=0.95")
        if name.partition(".")[0] in Settings.model_fields.keys() - SECTIONS:
            raise SwingError(f"--compare {name}: only {', '.join(SECTIONS)} settings can differ within one pass")
        given[name] = value
    objectives = {f"policy.{name}" for name in OBJECTIVES}
    replaced = objectives if objectives & given.keys() else set()
    inherited = {name: value for name, value in flattened(settings, SECTIONS).items() if name not in replaced}
    changed = load_settings(flags=inherited | given, environ={})
    return settings.model_copy(update={section: getattr(changed, section) for section in SECTIONS})


def flattened(settings: Settings, sections: tuple[str, ...]) -> dict[str, object]:
    """These sections' values as plain data, by `section.name`."""
    tables = {section: getattr(settings, section).model_dump(mode="json") for section in sections}
    return {f"{section}.{name}": value for section, table in tables.items() for name, value in table.items()}
