"""Vega-Lite, through vl-convert: as a script for the pages, and to draw an image file."""

import os
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from platformdirs import user_cache_path

Spec = dict[str, Any]

# Text and lines take the colour of the page around them, light or dark.
_INK = "currentColor"
CONFIG: Spec = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "text": {"color": _INK, "fontSize": 12},
    "title": {"anchor": "start", "fontSize": 15, "subtitleFontSize": 12, "offset": 12},
    "legend": {
        "title": None,
        "orient": "bottom",
        "columns": 4,
        "labelFontSize": 12,
        "labelLimit": 200,
    },
    "axis": {
        **dict.fromkeys(("labelColor", "titleColor", "gridColor"), _INK),
        **dict.fromkeys(("labelFontSize", "titleFontSize"), 12),
        "titleFontWeight": "normal",
        "gridOpacity": 0.12,
        "domain": False,
        "ticks": False,
        "labelPadding": 6,
        "labelSeparation": 8,
    },
}


def script() -> str:
    """The library as one script. Bundling it takes over a second, so the result is cached."""
    cache = Path(os.environ.get("NNM_CACHE") or user_cache_path("nnm"))
    path = cache / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return path.read_text("utf-8")
    import vl_convert

    bundle = vl_convert.javascript_bundle()  # type: ignore[call-arg]  # The stub lacks defaults.
    with suppress(OSError):
        cache.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=cache, delete=False) as file:
            file.write(bundle.encode())
        Path(file.name).replace(path)
    return bundle


def to_svg(spec: Spec) -> str:
    import vl_convert

    return vl_convert.vegalite_to_svg(spec, config=CONFIG | {"padding": 14}, allowed_base_urls=[])
