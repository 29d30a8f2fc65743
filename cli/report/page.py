"""What all pages share. Jinja escapes all text, and the scripts set text only through the DOM."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined

from ykreplay.cli.render.gauges import percent, seconds
from ykreplay.cli.render.terminal import count, visible


def _read(path: str) -> str:
    return files(__package__).joinpath(path).read_text("utf-8")


def _shown(value: Any) -> Any:
    if value is None:
        return "-"
    return visible(value) if type(value) is str else value


def page(template: str, title: str, styles: Sequence[str] = (), scripts: Sequence[str] = (), **values: Any) -> str:
    """The scripts become one module, in the order given."""
    environment = Environment(
        loader=FunctionLoader(lambda name: _read(f"templates/{name}")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    environment.filters |= {"seconds": seconds, "percent": percent, "counted": count, "number": "{:,}".format}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = "\n".join(_read(f"scripts/{name}.js") for name in scripts)
    return environment.get_template(f"{template}.html").render(
        title=title,
        style="\n".join(_read(f"templates/{name}.css") for name in ("page", *styles)),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **values,
    )
