"""Settings of `Gate` and `swing serve`. What to withhold is not among them: that comes with each model."""

from pathlib import Path
from typing import Self

from pydantic import Field, SecretStr, model_validator

from stream.settings.base import Names, Seconds, Section


class ServeSettings(Section):
    model: Path | None = Field(None, description="A model file to follow. Without one, the server follows Kafka.")
    ads: Names = Field((), description="Files of `ad` events to follow, for requests that name ads by id alone.")
    require_text: bool = Field(
        True, description="Whether to show slates whose ads have no text here, if the model learned from text."
    )
    stale_after: Seconds = Field(
        86400, gt=0, description="How long after the last event that it learned from a version from Kafka is used."
    )
    file_stale_after: Seconds = Field(
        30 * 86400, gt=0, description="How long after it was written a model file is used."
    )
    poll: Seconds = Field(1, gt=0, description="How often to look for a new model, new ads and `swing models off`.")

    host: str = Field("127.0.0.1", min_length=1, description="The address to listen on. All but loopback need a token.")
    port: int = Field(8080, ge=0, le=65535, description="The port to listen on; 0 takes any free one.")
    token: SecretStr | None = Field(None, description="The bearer token that callers must send.")
    token_file: Path | None = Field(None, description="A file that holds that token.")

    @model_validator(mode="after")
    def _one_token(self) -> Self:
        if self.token and self.token_file:
            raise ValueError("set token or token_file, not both")
        return self
