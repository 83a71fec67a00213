"""What the Prefect UI is given: the form, links to reports, tags and histories."""

import base64
import json
import os
import re
from uuid import uuid4

import pytest
from prefect.settings import PREFECT_HOME, PREFECT_SERVER_API_AUTH_STRING, temporary_settings

from nnm_core.settings.names import METHODS
from nnm_flows import artifacts, flows
from nnm_flows.server import reports


def test_the_form_has_choices_and_begins_with_the_common_settings():
    fields = flows.clean.parameters.properties
    ordered = sorted(fields, key=lambda name: fields[name]["position"])
    assert ordered[:4] == ["source", "out", "method", "models"]
    listed, free, _ = fields["method"]["anyOf"]
    assert listed["enum"] == list(METHODS)
    assert free["type"] == "string"
    assert "svd" in fields["models"]["anyOf"][0]["items"]["enum"]


def test_names_that_differ_have_different_keys():
    names = ["ночь", "день", "a b", "a-b", "A_B"]
    keys = {artifacts.series("clean", name, out) for name in names for out in ("/a/out", "/b/out")}
    assert len(keys) == 10
    assert all(re.fullmatch("[a-z0-9-]+", key) for key in keys)


def test_only_a_runs_own_report_is_served_and_behind_the_login(tmp_path):
    report, login = tmp_path / "report.html", b"Basic " + base64.b64encode(b"me:pw")
    report.write_text("<p>")
    with temporary_settings({PREFECT_HOME: tmp_path, PREFECT_SERVER_API_AUTH_STRING: "me:pw"}):
        link = reports.register(uuid4(), report)
        assert reports.respond(link, login).path == report
        assert reports.respond(link, b"").status_code == 401
        for other in (f"{link}/../ratings.parquet", f"{reports.PREFIX}{uuid4()}"):
            assert reports.respond(other, login).status_code == 404
        os.utime(report, (0, report.stat().st_mtime + 60))
        assert reports.respond(link, login).status_code == 404


@pytest.mark.long
def test_a_custom_run_replaces_a_jobs_table_only_by_force(nnm):
    (nnm.folder / "jobs.toml").write_text("""
        [jobs.nightly]
        source = "ratings.csv"
        out = "out"
        interval = "30d"
        method = "luo"
        check = false
        exports = ["table.csv"]
    """)
    serve = nnm.start("serve", "jobs.toml", "--port", 0, env={"HOME": str(nnm.folder / "home")})
    trials = {
        "same table": ({"method": "bag", "exports": []}, ["refused"]),
        "same export": ({"method": "bag", "out": "other"}, ["refused"]),
        "elsewhere": ({"method": "bag\n", "out": "~/trial\n", "exports": []}, ["unchecked"]),
        "as usual": ({"budget": 0.1, "snap": None, "threads": 1}, ["nothing to do"]),
        "forced": ({"method": "bag", "force": True}, ["forced", "unchecked"]),
    }
    serve.until(lambda: nnm.states() == ["Completed"])
    for name, (parameters, tags) in trials.items():
        assert json.loads((nnm.folder / "out/latest/manifest.json").read_text())["method"] == "luo"
        serve.create_run("nightly", name=name, parameters=parameters)
        ended = f"select tags from flow_run where name = '{name}' and end_time is not null"
        [(stored,)] = serve.until(lambda ended=ended: nnm.history(ended))
        assert json.loads(stored) == sorted(["nnm", *tags])
    assert json.loads((nnm.folder / "out/latest/manifest.json").read_text())["method"] == "bag"
    assert (nnm.folder / "home/trial/latest/ratings.parquet").exists()
    with serve.web() as web:
        job = web.get("/api/deployments/name/clean/nightly").json()["id"]
        typed = {"parameters": {"notify": ["json://127.0.0.1/s3cret"]}}
        assert web.post(f"/api/deployments/{job}/create_flow_run", json=typed).status_code == 409
    assert b"s3cret" not in nnm.all_that_prefect_stored()
    assert not nnm.history("select 1 from log where message like '%Traceback%'")
    histories = nnm.artifacts("-history")
    own = json.loads(dict(histories)[histories[0][0]])
    assert [row["outcome"] for row in own] == ["nothing to do", "unchecked"]
