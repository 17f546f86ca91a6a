"""Settings that say where Kafka is, what the topics are called, and how long a worker waits."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from stream.settings.base import Names, Seconds, Section

KINDS = {"impression": "impressions", "click": "clicks", "ad": "ads", "outcome": "outcomes"}
"""Each type of event, and the setting that names its topics."""


def _legal_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
        raise ValueError(f"{name!r} is not a Kafka name: use letters, digits, '.', '_' and '-'")
    return name


def _legal_names(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(_legal_name, names))


def _addresses(brokers: tuple[str, ...]) -> tuple[str, ...]:
    for broker in brokers:
        match = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::(\d+))?", broker)
        if not match or int(match[1] or 0) > 65535:
            raise ValueError("should be HOST:PORT, or several with commas between them")
    return brokers


_upper = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)
Topics: TypeAlias = Annotated[Names, AfterValidator(_legal_names)]


class KafkaSettings(Section):
    brokers: Annotated[Names, AfterValidator(_addresses)] = Field(
        ("127.0.0.1:9092",), min_length=1, description="Bootstrap servers, as `HOST:PORT`."
    )
    impressions: Topics = Field(("impressions",), min_length=1, description="The topics that hold impressions.")
    clicks: Topics = Field(("clicks",), min_length=1, description="The topics that hold clicks. They may be the same.")
    ads: Topics = Field(("ads",), description="The topics that hold the catalogue. The default one need not exist.")
    outcomes: Topics = Field(("outcomes",), description="The topics that hold outcomes. The default need not exist.")
    prefix: Annotated[str, AfterValidator(_legal_name)] = Field(
        "swing", max_length=180, description="Starts the names of swing's own topics, groups and transactions."
    )
    partitions: int = Field(
        4, ge=1, le=1024, description="Partitions of new topics, which is how many workers can join. Fixed once made."
    )
    replicas: int | None = Field(None, ge=1, description="Replicas of new topics. The default is the cluster's.")
    retention: Seconds = Field(86400, ge=3600, description="How long swing's own topics keep their blocks.")

    idle: Seconds = Field(5, gt=0, description="How long a source must sit at its end to count as idle.")
    patience: Seconds = Field(3600, description="How long to wait when clicks stop but impressions go on.")
    session_timeout: Seconds = Field(20, ge=1, description="How long a silent worker keeps its roles.")
    metrics_host: str = Field("127.0.0.1", description="The address on which a worker serves metrics and health.")
    metrics_port: int = Field(9108, ge=0, le=65535, description="Its port; 0 takes any free one.")

    tls: bool = Field(False, description="Whether to connect with TLS. Any of the `tls_` files turns it on.")
    tls_ca_file: Path | None = Field(None, description="The authorities to trust (PEM). The default is the system's.")
    tls_cert_file: Path | None = Field(None, description="The client's certificate (PEM), for mutual TLS.")
    tls_key_file: Path | None = Field(None, description="Its private key (PEM), unless the certificate's file has it.")
    tls_key_password: SecretStr | None = Field(None, description="The private key's password.")
    tls_key_password_file: Path | None = Field(None, description="A file that holds that password.")
    sasl_mechanism: Annotated[Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None, _upper] = Field(
        None, description="How to log in."
    )
    sasl_username: str | None = Field(None, description="The user to log in as.")
    sasl_password: SecretStr | None = Field(None, description="That user's password.")
    sasl_password_file: Path | None = Field(None, description="A file that holds that password.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for secret in ("sasl_password", "tls_key_password"):
            if getattr(self, secret) and getattr(self, f"{secret}_file"):
                raise ValueError(f"set {secret} or {secret}_file, not both")
        login = (self.sasl_mechanism, self.sasl_username, self.sasl_password or self.sasl_password_file)
        if any(login) and not all(login):
            raise ValueError("SASL needs sasl_mechanism, sasl_username, and sasl_password or sasl_password_file")
        if self.tls_key_file and not self.tls_cert_file:
            raise ValueError("tls_key_file needs tls_cert_file")
        if taken := set(self.sources) & set(map(self.own, OWN_TOPICS)):
            raise ValueError(f"{taken.pop()} is one of swing's own topics: choose another prefix")
        return self

    @property
    def uses_tls(self) -> bool:
        return bool(self.tls or self.tls_ca_file or self.tls_cert_file)

    @property
    def sources(self) -> dict[str, tuple[str, ...]]:
        """Each of the user's topics, and the types of event that it is said to hold."""
        named = [(topic, kind) for kind, setting in KINDS.items() for topic in getattr(self, setting)]
        return {topic: tuple(kind for other, kind in named if other == topic) for topic, _ in named}

    @property
    def required_sources(self) -> set[str]:
        """The topics without which a worker does not start."""
        settings = {"impressions", "clicks"} | (self.model_fields_set & {"ads", "outcomes"})
        return {topic for setting in settings for topic in getattr(self, setting)}

    def own(self, name: str) -> str:
        """The full name of one of swing's own topics or groups."""
        return f"{self.prefix}.{name}"


OWN_TOPICS = ("impression-blocks", "click-blocks", "catalogue", "examples", "models", "state", "dead-letters")
