import ast
from pathlib import Path

import nnm_flows

UNDOCUMENTED = (
    "prefect.server",
    "prefect.events.worker",
    "prefect.logging.handlers",
    "prefect.flow_engine",
    "prefect.context.FlowRunContext",
    "prefect.context.refresh_global_settings_context",
)


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_one_module_relies_on_prefects_internals():
    reliant = {
        path.name
        for path in Path(nnm_flows.__file__).parent.rglob("*.py")
        for name in imported(path)
        if name.startswith(UNDOCUMENTED) or (name.startswith("prefect.") and "._" in name)
    }
    assert reliant == {"prefect_internals.py"}
