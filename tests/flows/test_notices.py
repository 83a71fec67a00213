import json
import logging
import socket
import sys
import time

import numpy as np
import pytest

import nnm_core
from nnm_core.errors import ExportError, GuardError, InputError
from nnm_core.sources import demo

QUICK = {"method": "luo", "check": False}
HELD = ("clean", "ratings.csv", "--out", "out", "--method", "gate.hold", "--no-check")


@pytest.fixture(scope="module")
def ratings():
    return demo.generate(3000).drop(columns="truth")


def reverse(ratings):
    return 6 - ratings["rating"]


def test_a_good_run_says_nothing_and_keeps_no_address(ratings, webhook, tmp_path):
    assert nnm_core.run(ratings, tmp_path, notify=[webhook.address], **QUICK).published
    assert not webhook.notices
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert not [path for path in files if webhook.secret.encode() in path.read_bytes()]
    assert not nnm_core.run(ratings, tmp_path, **QUICK).published


def test_a_refusal_and_a_failure_are_sent_with_their_messages(ratings, webhook, tmp_path):
    out = tmp_path / "out"
    with pytest.raises(GuardError) as refusal:
        nnm_core.run(ratings, out, max_changed=0, notify=[webhook.address], **QUICK)
    with pytest.raises(InputError) as failure:
        nnm_core.run(tmp_path / "absent.csv", out, notify=[webhook.address])
    assert webhook.titles() == ["nnm: refused to publish (out)", "nnm: run failed (out)"]
    for notice, raised in zip(webhook.notices, (refusal, failure), strict=True):
        assert notice["message"].startswith(str(raised.value))
        assert str(out) in notice["message"]


def test_a_password_in_a_refused_out_is_not_sent(ratings, webhook):
    with pytest.raises(InputError):
        nnm_core.run(ratings, "postgresql://ann:hunter2@127.0.0.1/shop", notify=webhook.address)
    [notice] = webhook.notices
    assert "hunter2" not in str(notice)


def test_a_failed_delivery_is_sent(ratings, webhook, tmp_path):
    target = tmp_path / "table.csv"

    def block_the_target(ratings):
        target.mkdir(exist_ok=True)
        return ratings["rating"]

    settings = {"method": block_the_target, "check": False, "exports": [str(target)]}
    with pytest.raises(ExportError):
        nnm_core.run(ratings, tmp_path / "out", notify=webhook.address, **settings)
    assert webhook.titles() == ["nnm: delivery failed (out)"]


def test_hurt_is_sent_and_an_address_may_be_in_a_variable(ratings, webhook, tmp_path, monkeypatch):
    monkeypatch.setenv("HOOK", webhook.address)
    run = nnm_core.run(ratings, tmp_path, method=reverse, models=["baseline"], notify=["$HOOK"])
    [notice] = webhook.notices
    assert run.published
    assert "hurt" in notice["title"]
    assert run.path.name in notice["message"]


@pytest.mark.filterwarnings("error")
def test_a_failed_notice_fails_nothing_and_shows_no_address(
    ratings, webhook, tmp_path, capsys, caplog
):
    webhook.status = 500
    with socket.socket() as deaf, caplog.at_level(logging.INFO):
        deaf.bind(("127.0.0.1", 0))
        notify = [f"json://127.0.0.1:{deaf.getsockname()[1]}/{webhook.secret}", webhook.address]
        run = nnm_core.run(ratings, tmp_path, method=reverse, models=["baseline"], notify=notify)
    assert run.published
    assert len(webhook.notices) == 1
    shown = capsys.readouterr().err + caplog.text
    assert shown.count("could not be sent") == 2
    assert webhook.secret not in shown


@pytest.mark.parametrize(
    "target", ["slak://s3cret", "s3cret", "https://127.0.0.1/s3cret", "a/s3cret"]
)
def test_a_mistyped_address_stops_the_run_first_and_is_not_shown(ratings, tmp_path, target):
    with pytest.raises(InputError, match="Notify target 1") as raised:
        nnm_core.run(ratings, tmp_path / "out", notify=[target])
    assert "s3cret" not in str(raised.value)
    assert not (tmp_path / "out").exists()


def test_a_scheduled_job_refuses_a_bad_batch_and_sends_word(nnm, webhook):
    ratings = demo.generate(20_000).drop(columns="truth").sort_values("timestamp")
    ratings[:16_000].to_csv(nnm.folder / "log.csv", index=False)
    (nnm.folder / "jobs.toml").write_text(f"""
        notify = ["{webhook.address}"]
        [jobs.nightly]
        source = "log.csv"
        out = "out"
        interval = "30d"
        method = "luo"
        check = false
    """)
    serve = nnm.start("serve", "jobs.toml", "--port", 0)
    serve.until(lambda: nnm.states() == ["Completed"])
    good = (nnm.folder / "out/latest").resolve()
    ratings.loc[ratings.index[16_000:], "rating"] = np.random.default_rng(0).integers(1, 6, 4000)
    ratings.to_csv(nnm.folder / "log.csv", index=False)
    serve.create_run("nightly", name="my-try")
    serve.until(lambda: nnm.states() == ["Completed", "Failed"])

    [(message,)] = nnm.history("select message from flow_run_state where type = 'FAILED'")
    [notice] = webhook.notices
    assert notice["title"] == "nnm: refused to publish (out)"
    assert "4,000" in notice["message"]
    assert notice["message"].startswith(message)
    assert (nnm.folder / "out/latest").resolve() == good
    [(tags,)] = nnm.history("select tags from flow_run where name = 'my-try'")
    assert json.loads(tags) == ["nnm", "refused"]
    assert not nnm.history("select 1 from log where message like '%Traceback%'")
    [_, (_, history)] = nnm.artifacts("-history")
    assert [row["outcome"] for row in json.loads(history)] == ["refused to publish", "unchecked"]
    assert webhook.secret.encode() not in nnm.all_that_prefect_stored() + serve.out.encode()


@pytest.mark.long
@pytest.mark.parametrize("how", ["kill", "terminate"])
def test_a_command_that_is_cut_short_sends_word_once(nnm, webhook, how):
    run = nnm.start(*HELD, "--notify", webhook.address)
    run.until(nnm.held)
    family = run.family()
    getattr(run, how)()
    run.wait()
    while any(member.is_running() and member.status() != "zombie" for member in family):
        time.sleep(0.1)
    assert webhook.titles() == ["nnm: run crashed (out)"]


IN_OWN_FLOW = """
import sys
import nnm_flows
from prefect import flow
from prefect.blocks.notifications import CustomWebhookNotificationBlock
from nnm_core.errors import GuardError
from nnm_flows.flows import clean

address, url = sys.argv[1:]
block = CustomWebhookNotificationBlock(name="team", url=url, json_data={"title": "{{subject}}"})
block.save("team")

@flow
def retrain():
    run = clean("ratings.csv", "out", method="luo", check=False, notify=[address])
    assert (run.path / "ratings.parquet").exists()
    notify = [address, "custom-webhook/team", "custom-webhook/absent"]
    strict = clean.with_options(name="strict")
    try:
        strict("ratings.csv", "b", method="luo", max_changed=0, check=False, notify=notify)
    except GuardError:
        print("Not training.")

retrain()
"""


@pytest.mark.long
def test_the_flow_inside_a_users_flow_tells_a_block_and_stores_no_address(nnm, webhook):
    nnm.env["PREFECT_API_URL"] = nnm.start("ui", "--port", 0).ui_address() + "/api"
    url = f"http://127.0.0.1:{webhook.server_port}/block"
    program = nnm.spawn(sys.executable, "-c", IN_OWN_FLOW, webhook.address, url).ends()
    assert "Not training." in program.out
    assert "no notification block custom-webhook/absent" in program.err
    assert webhook.titles() == ["nnm: refused to publish (b)"] * 2
    assert webhook.secret.encode() not in nnm.all_that_prefect_stored()
