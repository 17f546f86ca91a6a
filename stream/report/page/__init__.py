"""The report as one page that opens offline. Its only scripts are Plotly's and `charts.js`, allowed by hash."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

import jinja2
from markupsafe import Markup

from stream.console import words
from stream.report.page.glossary import CONTRASTS, FEATURES, POLICIES
from stream.report.reasons import REASONS
from stream.report.summary import Summary
from stream.report.to_paste import settings_to_paste
from stream.settings import Settings

_FILTERS = (words.between, words.change, words.counted, words.days, words.money, words.number, words.percent)


def render(summary: Summary, settings: Settings, simulated: bool = False) -> str:
    own = files(__name__)
    scripts = [
        files("plotly").joinpath("package_data", "plotly.min.js").read_text("utf-8"),
        own.joinpath("charts.js").read_text("utf-8"),
    ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {function.__name__: function for function in (*_FILTERS, words.printable)}
    environment.globals |= {"change": words.change, "percent": words.percent}
    environment.globals |= {"CONTRASTS": CONTRASTS, "FEATURES": FEATURES, "POLICIES": POLICIES, "REASONS": REASONS}
    return environment.get_template("page.html").render(
        s=summary,
        simulated=simulated,
        to_paste=settings_to_paste(settings, summary.setup),
        data=Markup(summary.json(indent=-1).decode().replace("<", "\\u003c")),
        style=Markup(own.joinpath("style.css").read_text("utf-8")),
        scripts=list(map(Markup, scripts)),
        script_hashes=[b64encode(sha256(script.encode()).digest()).decode() for script in scripts],
    )
