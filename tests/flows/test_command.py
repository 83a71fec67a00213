import json
import os
import pty
import re
from contextlib import suppress

import pytest

from nnm_core.outcome import Outcome
from nnm_core.settings.commands import JobSettings
from nnm_core.settings.evaluate import EvaluateJobSettings, ReproduceSettings
from nnm_flows import terminal
from nnm_flows.cli import main as cli
from nnm_flows.cli import running

QUICK = ("--method", "luo", "--no-check", "--no-history")


@pytest.fixture
def launched(monkeypatch):
    """Parses a command line, and gives the arguments and the settings that it would run with."""
    calls = []
    for command in "clean", "evaluate", "reproduce":
        monkeypatch.setattr(running, command, lambda *given: calls.append((given[-4], given[-2])))
    return lambda line: cli.app()(line) or calls.pop()


def imported_by(user, *arguments, status=0):
    run = user(*arguments, status=status, env={"PYTHONPROFILEIMPORTTIME": "1"})
    return set(re.findall(r"\| +(\w+)$", run.err, re.MULTILINE))


@pytest.mark.parametrize(
    ("command", "model"),
    [("clean", JobSettings), ("evaluate", EvaluateJobSettings), ("reproduce", ReproduceSettings)],
)
def test_every_setting_is_a_flag(command, model, capsys):
    cli.app()([command, "--help"])
    flags = set(re.findall(r"--([a-z-]+)", capsys.readouterr().out))
    singular = {"models": "model", "methods": "method", "exports": "export"}
    assert {singular.get(name, name).replace("_", "-") for name in model.model_fields} <= flags


def test_flags_become_settings(launched):
    _, settings = launched(
        "clean r.csv --out o --method none --mode seq --model svd "
        "--model knn-means:k=5,similarity=cosine "
        "--scale -10 10 --missing -1 --time-column none --as-of 2024-05-01"
    )
    assert settings == JobSettings(
        method="none",
        models=["svd", "knn-means:k=5,similarity=cosine"],
        scale=(-10, 10),
        missing=-1,
        mode="seq",
        time_column="none",
        as_of="2024-05-01T00:00:00Z",
    )
    assert launched("evaluate r.csv --out o --method none")[1].methods == ["none"]
    assert launched("clean none --out o")[1] == JobSettings()
    assert launched("reproduce luo2023 --out o")[0] == "ml-100k"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("clean demo", "--out"),
        ("clean demo --out o --metod luo", "Did you mean --method"),
        ("clean demo --out o --method lou", "Did you mean 'luo'"),
        ("clean demo --out o --method luo --budget 0.02", "--budget would have no effect on luo"),
        ("clean demo --out postgresql://ann:hunter2@db/shop --no-history", "not an address. See"),
        ("clean demo --out o --budget 2", "'budget' is 2"),
        ("clean demo --out o --cluster local --no-history", "Leave out --no-history"),
        ("reproduce smith2020 --out o", "luo2023"),
        ("serve absent.toml", "absent.toml: No such file"),
    ],
)
def test_a_bad_argument_is_one_line(newcomer, arguments, message):
    run = newcomer(*arguments.split(), status=2)
    assert message in run.err
    assert (run.out, run.err.count("\n")) == ("", 1)


def test_help_and_argument_errors_load_nothing_heavy(newcomer):
    heavy = {"prefect", "numpy", "pandas", "duckdb", "numba"}
    assert not imported_by(newcomer, "--help") & {"pydantic", *heavy}
    loaded = imported_by(newcomer, "clean", "demo", "--out", "o", "--method", "x", status=2)
    assert "pydantic" in loaded
    assert not loaded & heavy


def test_no_history_never_imports_prefect(newcomer):
    loaded = imported_by(newcomer, "clean", "ratings.csv", "--out", "out", *QUICK)
    assert "duckdb" in loaded
    assert "prefect" not in loaded
    assert not newcomer.home.exists()


def test_runs_rollback_and_explain(newcomer):
    for method in ("luo", "bag"):
        newcomer("clean", "ratings.csv", "--out", "out", "--method", method, *QUICK[2:])
    newcomer("rollback", "out")
    assert re.search(r"\(latest\) +luo.*\n.* bag", newcomer("runs", "out").out)
    user, item = newcomer.ratings.loc[0, ["user", "item"]].astype(int)
    assert str(item) in newcomer("explain", "out", "--user", user, "--item", item).out


def test_json_is_all_that_standard_output_holds(newcomer):
    (newcomer.folder / "loud.py").write_text("def f(r):\n    print('noise')\n    return r.rating")
    options = ("clean", "ratings.csv", "--out", "out", "--no-history", "--json")
    run = newcomer(*options, "--method", "loud.f", "--model", "baseline")
    document = json.loads(run.out)
    assert (document["published"], document["counts"]["published"]) == (True, 3000)
    assert [row["gain"] for row in document["metrics"]] == [0, 0, 0]
    assert "noise" in run.err
    assert json.loads(newcomer("runs", "out", "--json").out)["latest"] == document["run"]
    refused = newcomer(*options, *QUICK[:3], "--max-changed", "0", status=3)
    assert "--max-changed allows" in json.loads(refused.out)["error"]


def test_a_review_goes_out_and_comes_back(newcomer):
    newcomer("clean", "ratings.csv", "--out", "out", *QUICK)
    newcomer("review", "out", "--to", "review.csv", "--top", 5)
    file = newcomer.folder / "review.csv"
    file.write_text(file.read_text().replace(',""\n', ",keep\n"))
    run = newcomer("clean", "ratings.csv", "--out", "out", *QUICK, "--decisions", "review.csv")
    assert "Decisions applied: 5." in run.out


def test_a_guard_exits_with_3(newcomer):
    run = newcomer("clean", "ratings.csv", "--out", "out", *QUICK, "--max-changed", "0", status=3)
    assert "--force" in run.err


def test_a_closed_pipe_does_not_stop_the_work(newcomer):
    reader, writer = os.pipe()
    os.close(reader)
    run = newcomer("clean", "ratings.csv", "--out", "out", *QUICK, stdout=writer)
    os.close(writer)
    assert run.err == ""
    assert (newcomer.folder / "out/latest/ratings.parquet").exists()


def test_a_terminal_shows_the_steps(newcomer):
    screen, device = pty.openpty()
    arguments = ("clean", "ratings.csv", "--out", "out", *QUICK)
    run = newcomer.start(*arguments, stderr=device, env={"TERM": "xterm"})
    os.close(device)
    drawn = b""
    with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as file:
        while chunk := file.read(4096):
            drawn += chunk
    assert b"classify" in drawn
    assert "\x1b" not in run.ends().out


def test_a_log_gets_an_estimate_now_and_then(monkeypatch, capsys):
    clock = [0]
    monkeypatch.setattr(terminal, "monotonic", lambda: clock[0])
    with terminal.TerminalProgress() as progress, progress.bar("Weeks", 100) as advance:
        for clock[0] in range(1, 41):
            advance(1)
    assert capsys.readouterr().err.splitlines() == [
        "Weeks: 3 of 100, about 0:01:37 left",
        "Weeks: 33 of 100, about 0:01:07 left",
    ]


def test_users_text_is_shown_as_text(capsys):
    text = "[bold]:smile:[/x]\x1b[2J\x9b"
    terminal.show(Outcome([text], [{text: text}]))
    assert capsys.readouterr().out.count(r"[bold]:smile:[/x]\x1b[2J\x9b") == 3
