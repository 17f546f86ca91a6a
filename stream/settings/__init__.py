"""Settings come from one TOML file, `SWING_*` variables and flags, in rising priority."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from stream.errors import SwingError, did_you_mean
from stream.settings.base import Section
from stream.settings.inputs import InputSettings, MappingSettings
from stream.settings.kafka import KafkaSettings
from stream.settings.serving import ServeSettings
from stream.settings.stages import OBJECTIVES, FeatureSettings, JoinSettings, LearningSettings, PolicySettings

CONFIG_VARIABLE = "SWING_CONFIG"


class Settings(Section):
    join: JoinSettings = Field(default_factory=JoinSettings)
    features: FeatureSettings = Field(default_factory=FeatureSettings)
    learning: LearningSettings = Field(default_factory=LearningSettings)
    policy: PolicySettings = Field(default_factory=PolicySettings)
    input: InputSettings = Field(default_factory=InputSettings)
    mapping: MappingSettings = Field(default_factory=MappingSettings)
    kafka: KafkaSettings = Field(default_factory=KafkaSettings)
    serve: ServeSettings = Field(default_factory=ServeSettings)


def setting_names() -> list[str]:
    """Every setting, as `section.name`."""
    sections: dict[str, Any] = {name: field.annotation for name, field in Settings.model_fields.items()}
    return [f"{section}.{name}" for section, model in sections.items() for name in model.model_fields]


def load_settings(
    file: Path | None = None, flags: Mapping[str, object] | None = None, environ: Mapping[str, str] = os.environ
) -> Settings:
    """Merge the three sources. `flags` maps `section.name` to a value, where None means not given."""
    file = file or (Path(environ[CONFIG_VARIABLE]) if environ.get(CONFIG_VARIABLE) else None)
    given_flags = {name: (value, "the command line") for name, value in (flags or {}).items() if value is not None}
    known = setting_names()
    merged: dict[str, tuple[object, str]] = {}
    for layer in (_from_file(file) if file else {}, _from_environment(environ, known), given_flags):
        for name, (_, origin) in layer.items():
            if name not in known:
                raise SwingError(f"{origin}: there is no setting {name!r}.{_suggestion(name, known)}")
        objectives = {f"policy.{name}" for name in OBJECTIVES}
        if objectives & layer.keys():  # a higher source replaces the objective of a lower one
            merged = {name: entry for name, entry in merged.items() if name not in objectives}
        merged |= layer
    return _validated(merged)


def _from_file(file: Path) -> dict[str, tuple[object, str]]:
    try:
        tables = tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise SwingError(f"{file}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise SwingError(f"{file}: not UTF-8, which TOML requires: {error}") from error
    except tomllib.TOMLDecodeError as error:
        raise SwingError(f"{file}: not valid TOML: {error}") from error
    entries: dict[str, tuple[object, str]] = {}
    for section, table in tables.items():
        values = (
            {f"{section}.{name}": value for name, value in table.items()}
            if isinstance(table, dict)
            else {section: table}
        )
        entries |= {name.lower(): (value, str(file)) for name, value in values.items()}
    return entries


def _from_environment(environ: Mapping[str, str], known: list[str]) -> dict[str, tuple[object, str]]:
    names = {variable_name(name): name for name in known}
    entries: dict[str, tuple[object, str]] = {}
    for variable, value in environ.items():
        if not variable.startswith("SWING_") or variable == CONFIG_VARIABLE or _from_kubernetes(variable, value):
            continue
        if variable not in names:
            raise SwingError(f"{variable} is not a setting.{did_you_mean(variable, names)}")
        if value:
            entries[names[variable]] = (value, variable)
    return entries


def _from_kubernetes(variable: str, value: str) -> bool:
    """Kubernetes sets such variables in every pod for a service whose name starts with `swing`."""
    return value.startswith("tcp://") or any(part in variable for part in ("_SERVICE_HOST", "_SERVICE_PORT", "_TCP"))


def variable_name(setting: str) -> str:
    return "SWING_" + setting.replace(".", "_").upper()


def _suggestion(name: str, known: list[str]) -> str:
    elsewhere = [other for other in known if other.partition(".")[2] == name.rpartition(".")[2]]
    return f" Did you mean {elsewhere[0]!r}?" if elsewhere else did_you_mean(name, known)


def _validated(entries: dict[str, tuple[object, str]]) -> Settings:
    tables: dict[str, dict[str, object]] = {}
    for name, (value, _) in entries.items():
        section, _, field = name.partition(".")
        tables.setdefault(section, {})[field] = value
    try:
        return Settings.model_validate(tables)
    except ValidationError as error:
        problems = error.errors(include_url=False)
        name = ".".join(map(str, problems[0]["loc"][:2]))
        origin = entries[name][1] if name in entries else "settings"
        causes = [
            each["msg"].removeprefix("Value error, ") for each in problems if each["loc"][:2] == problems[0]["loc"][:2]
        ]
        raise SwingError(f"{origin}: {name}: {'; or '.join(causes)}") from None  # never the value: it may be a secret
