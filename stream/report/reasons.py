"""Why a replay does not use a record, and which of those reasons are faults of the log."""

from stream.inputs.rejects import HARMLESS

OUTSIDE_RANGE, OUTSIDE_SAMPLE, UNSELECTED_CLICK = "outside_time_range", "outside_sample", "click_outside_selection"
ORPHAN_CLICK, BEFORE_SAVED_RUN = "click_without_impression", "before_saved_run"
NO_FAULT = (OUTSIDE_RANGE, OUTSIDE_SAMPLE, UNSELECTED_CLICK, *HARMLESS)

REASONS = {
    "invalid_json": "Not valid JSON",
    "invalid_row": "A table row that cannot be read",
    "invalid_avro": "Not valid Avro",
    "missing_field": "A required field is missing",
    "invalid_field": "A field has a wrong value",
    "over_limit": "Larger than the limits allow",
    "unknown_type": "Not a known type of event",
    "ignored": "Sound, but of no use here",
    "duplicate_row": "The same table row again",
    "duplicate_impression": "The same impression again",
    "conflicting_impression": "A request id again, with other content",
    "duplicate_click": "The same click again",
    "conflicting_click": "A later click on the same ad",
    ORPHAN_CLICK: "No impression has its request id",
    "click_on_unshown_ad": "The ad was not shown",
    "click_after_window": "Later than the join window",
    "click_not_billable": "Marked as not billable",
    OUTSIDE_RANGE: "Left out by --since or --until",
    OUTSIDE_SAMPLE: "Left out by --sample",
    UNSELECTED_CLICK: "Its impression was left out, or is missing",
    BEFORE_SAVED_RUN: "Older than the backtest that was resumed",
}


def faults_of(rejected: dict[str, int]) -> dict[str, int]:
    return {reason: records for reason, records in rejected.items() if records and reason not in NO_FAULT}
