"""The pages' templates. Whatever is put into one is escaped, and cut to a bounded length."""

from functools import cache

import jinja2
from markupsafe import Markup

from evalsteps.reports.drawing.labels import short
from evalsteps.support.words import figure

LONGEST_TEXT = 1_500


@cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("evalsteps.reports", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_bounded,
    )
    environment.filters["figure"] = figure
    return environment.get_template(name)


def _bounded(value: object) -> str:
    return value if isinstance(value, Markup) else short(str(value), LONGEST_TEXT)
