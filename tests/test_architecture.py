import ast
from pathlib import Path

import pytest

CORE = Path(__file__).parents[1] / "nnm_core"
LAYERS = """errors secrets notices settings s3 machine runtime arrays sharing workers kernel
database scale spelling ratings canonical findings outcome sources previous predictors methods
sequential evaluation health summary store export explain review report pipeline papers studies
result api estimator __init__"""


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize(
    "layer",
    sorted(
        {path.stem for path in CORE.glob("*.py")}
        | {path.parent.name for path in CORE.glob("*/__init__.py")}
    ),
)
def test_imports_go_one_way_and_never_to_prefect(layer):
    layers = LAYERS.split()
    allowed = layers[: layers.index(layer) + 1]
    for path in [*CORE.glob(f"{layer}.py"), *CORE.glob(f"{layer}/**/*.py")]:
        for top, *rest in imported(path):
            assert top not in ("prefect", "prefect_dask", "nnm_flows"), path
            assert top != "nnm_core" or rest[0] in allowed, (path, rest)
