"""Finds the request and the version that `swing explain` is asked about."""

import sys
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json

from stream.errors import SwingError
from stream.events.blocks import Batch, Impressions, key
from stream.events.catalogue import Catalogue
from stream.events.pack import pack_impressions
from stream.events.schema import MAX_RECORD_BYTES
from stream.inputs.log import open_log
from stream.pipeline.knowledge import ModelFile
from stream.pipeline.learner import blank_version, first_state
from stream.serving.asking import Invalid, question
from stream.settings import Settings
from stream.version import Version

_ONE_OF_A_LOG = "To explain one request of a log, name it with --request"


def typed_request(impression: Any, origin: str) -> Impressions:
    """If a gate's decision is logged in it, the slate is the one that was planned."""
    decision = impression.get("decision") if isinstance(impression, dict) else None
    if isinstance(decision, dict) and decision.get("planned") is not None:
        impression = impression | {"shown": decision["planned"]}
    if isinstance(asked := question(impression, time.time()), Invalid):
        raise SwingError(f"{origin}: {asked.problem}")
    return pack_impressions([asked.event])


def request_in_file(name: str) -> Impressions:
    """From a file, or standard input, that holds one JSON object."""
    with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
        content = file.read(MAX_RECORD_BYTES + 1)
    if len(content) > MAX_RECORD_BYTES:
        raise SwingError(f"{name}: too large for one impression. {_ONE_OF_A_LOG}")
    try:
        impression = from_json(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise SwingError(f"{name}: not UTF-8, which JSON requires: {error}") from None
    except ValueError as error:
        raise SwingError(f"{name}: not one JSON object: {error}. {_ONE_OF_A_LOG}") from None
    return typed_request(impression, name)


def requests_in_log(
    files: Sequence[str], request_id: str, settings: Settings, catalogue: Catalogue
) -> list[Impressions]:
    """The request's first impression on each placement. The log's ads go into `catalogue`."""

    def keep(batch: Batch) -> Batch:
        wanted = batch.impressions.take(np.flatnonzero(batch.impressions.requests["request"] == key(request_id)))
        return replace(batch, impressions=wanted, clicks=batch.clicks[:0], outcomes=batch.outcomes[:0])

    found: dict[str, Impressions] = {}
    with open_log(files, settings, on_reject=lambda _: None, keep=keep) as log:
        catalogue.add(log.ads)
        for block in log.impressions():
            for one in block.split(1):
                found.setdefault(one.placements[0], one)
        if not found:
            advice = ". Some records cannot be read: see `swing check`" if log.rejected else ""
            raise SwingError(f"{', '.join(files)}: no impression has the request_id {request_id!r}{advice}")
    return list(found.values())


def version_to_explain(settings: Settings, catalogue: Catalogue) -> Version:
    """From the model file, or else from Kafka if a broker is named, whose ads go into `catalogue`. Else a blank one."""
    version = ModelFile.load(settings.serve.model).version if settings.serve.model else None
    if "brokers" in settings.kafka.model_fields_set:
        from stream.kafka.catalogue import CatalogueTopic
        from stream.serving.topics import models_topic

        with models_topic(settings.kafka) as models, closing(CatalogueTopic(settings.kafka, catalogue)) as ads:
            ads.refresh()
            version = version or (models.version(models.current) if models.current else None)
    return version or blank_version(settings, first_state(settings))
