"""Writes the dashboards' JSON."""

from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.dashboards.lift import LIFT
from deploy.dashboards.model import MODEL
from deploy.dashboards.pipeline import PIPELINE

FOLDER = Path(__file__).parents[1] / "grafana" / "dashboards"


def files() -> dict[Path, str]:
    encoder = JSONEncoder(sort_keys=True, indent=2)
    boards = {"lift": LIFT, "model": MODEL, "pipeline": PIPELINE}
    return {FOLDER / f"{name}.json": encoder.encode(board.build()) + "\n" for name, board in boards.items()}


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
