"""A page around the shared player and timeline, as one text that needs no other file."""

import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any

SHARED = "basics.js", "timeline.js", "player.js", "viewer.js"

POLICY = (
    "default-src 'none'; base-uri 'none'; img-src data:; media-src blob:; connect-src 'self'; "
    "style-src 'unsafe-inline'; script-src 'sha256-{}'"
)


def bundled(package: str, name: str, data: dict[str, Any], *scripts: str) -> str:
    """Return the page whose own HTML, CSS and script, after more `scripts`, lie in a package."""

    def asset(file: str, owner: str = package) -> str:
        return files(owner).joinpath("assets", file).read_text("utf-8")

    shared = [asset(file, "torchspot.report") for file in SHARED]
    script = "\n".join([*shared, *map(asset, (*scripts, f"{name}.js"))])
    return Template(asset("page.html", "torchspot.report")).substitute(
        policy=POLICY.format(b64encode(sha256(script.encode()).digest()).decode()),
        style=asset("page.css", "torchspot.report") + asset(f"{name}.css"),
        parts=asset(f"{name}.html"),
        script=script,
        # With no "<" in it, no text can end the element that holds the data.
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
    )
