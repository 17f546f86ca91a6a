"""The committed dashboards, asked of a real Prometheus as Grafana would ask."""

import json
import math
import time
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

FOLDER = Path(__file__).parents[2] / "deploy" / "grafana" / "dashboards"
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}


def panels(name):
    return {panel["title"]: panel for panel in DASHBOARDS[name]["panels"] if panel["type"] != "row"}


def expression(name, target):
    """With the dashboard's variables at their defaults."""
    text = target["expr"]
    for variable in DASHBOARDS[name]["templating"]["list"]:
        if "current" in variable:
            text = text.replace(f"${variable['name']}", variable["current"]["value"])
    return text


class Prometheus:
    def __init__(self, port):
        self._url = f"http://127.0.0.1:{port}/api/v1"

    def get(self, path, **parameters):
        with urlopen(f"{self._url}/{path}?{urlencode(parameters)}", timeout=30) as response:
            return json.load(response)["data"]

    def now(self, query):
        """The finite values, each under its label values joined by commas."""
        found = self.get("query", query=query)["result"]
        values = {",".join(each["metric"].values()): float(each["value"][1]) for each in found}
        return {labels: value for labels, value in values.items() if math.isfinite(value)}

    def since(self, query, start_s, step_s=1):
        return self.get("query_range", query=query, start=start_s, end=time.time(), step=step_s)["result"]

    def panel(self, name, title):
        """What each of a panel's queries gives now, by legend."""
        return {each["legendFormat"]: self.now(expression(name, each)) for each in panels(name)[title]["targets"]}

    def figure(self, name, title):
        """What a panel with one figure shows: a number, the words for it, or None."""
        (values,) = self.panel(name, title).values()
        if not values:
            return None
        (value,) = values.values()
        words = panels(name)[title]["fieldConfig"]["defaults"].get("mappings")
        return words[0]["options"][f"{value:.0f}"]["text"] if words else value

    def empty_queries(self):
        return [
            f"{name}: {title}: {legend}"
            for name in DASHBOARDS
            for title in panels(name)
            for legend, values in self.panel(name, title).items()
            if not values
        ]
