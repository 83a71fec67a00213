import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnm_core import secrets
from nnm_core.errors import InputError
from nnm_flows import passwords

SECRET = "hunter2hunter2"


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("postgresql://ann:SECRET@db:5432/shop?sslpassword=SECRET", "postgresql://db:5432/shop"),
        ("postgresql://ann:x/y?z#SECRET@db/shop", "postgresql://…"),
        ("postgresql://ann:SECRET/shop", "postgresql://…"),
        ("postgresql://db:1/shop?password=x@SECRET", "postgresql://…"),
        ("jdbc:postgresql://db/shop;Password=SECRET", "jdbc:postgresql://db/shop"),
        ("https://SECRET@example.org/r.csv?k=SECRET#SECRET", "https://example.org/r.csv"),
        ("https://example.org/SECRET/r.csv.gz;id=SECRET", "https://example.org/…/r.csv.gz"),
        ("https://example.org/export/SECRET", "https://example.org/…"),
        ("http://[::1]:80", "http://[::1]:80"),
        ("slack://SECRET/a/b", "slack://…"),
        ("delta:s3://key:SECRET@bucket/a/b?x=SECRET", "delta:s3://bucket/a/b"),
        ("delta:/data/t", "delta:/data/t"),
        ("sqlite:////data/a.db?key=SECRET", "sqlite:////data/a.db"),
        ("exports/date=2024-*/part-?.csv", "exports/date=2024-*/part-?.csv"),
    ],
)
def test_only_harmless_parts_are_shown(address, shown):
    address = address.replace("SECRET", SECRET)
    assert (secrets.redact(address), secrets.redact(shown)) == (shown, shown)
    assert SECRET not in secrets.scrub(f"No answer from {address}.", address)


@pytest.mark.parametrize(
    "mistyped",
    [
        *("postgresql:/ann:SECRET@db/shop", "postgresql//ann:SECRET@db", "ann:SECRET@db/shop"),
        *(" https://example.org/SECRET", "https:/example.org/SECRET", "example.org/r?k=SECRET"),
        *("host=db password=SECRET", "Server=db;Key=SECRET", "postgres://ann:SECRET@db:x/shop"),
        *("mysql://ann:SECRET@db/shop", "postgresql:ann:SECRET@db", "http://ann:SECRET"),
    ],
)
def test_a_mistyped_address_is_not_repeated(mistyped, refusal):
    assert SECRET not in refusal(mistyped.replace("SECRET", SECRET), table="t")


def test_what_reaches_a_database_again():
    address = f"postgresql://ann:{SECRET}@db:1/shop?password={SECRET}&sslmode=require"
    assert secrets.connectable(address) == "postgresql://ann@db:1/shop?sslmode=require"


def test_scrub_knows_escaped_passwords():
    assert secrets.scrub("bad: p@ss!", "postgresql://ann:p%40ss@db/shop") == "bad: ***!"


@given(
    st.text("a'\"\\$-/*\n ", max_size=6),
    st.sampled_from(["'{}'", "E'{}'", "$k${}$k$", '"{}"', "/* {} */ 1"]),
)
def test_no_literal_survives(noise, quoting):
    content = f"{noise}{SECRET}{noise}"
    for quote in "'\"":
        if quoting.endswith(quote):
            content = content.replace(quote, quote * 2)
    content = content.replace("\\", "\\\\") if quoting[0] == "E" else content
    query = f'SELECT * FROM "My table" WHERE key = {quoting.format(content)} AND n > 5 -- it\'s'
    masked = secrets.mask_literals(query)
    assert SECRET not in masked
    assert masked.startswith('SELECT * FROM "My table" WHERE key = ')
    assert "AND n > 5" in masked


def test_stand_ins_turn_back_or_fail(monkeypatch):
    monkeypatch.setenv("NNM_HIDDEN_VALUES", "{}")
    given = {"query": f"SELECT '{SECRET}'", "protect": "a = 'b'", "seed": 1, "test": None}
    given["exports"] = [f"postgresql://ann:{SECRET}{n}@db/shop" for n in (1, 2)]
    hidden = passwords.hide_all(given)
    assert SECRET not in str(hidden) + str(secrets.public(given))
    assert (passwords.hide_all(hidden), passwords.reveal_all(hidden)) == (hidden, given)
    monkeypatch.delenv("NNM_HIDDEN_VALUES")
    with pytest.raises(InputError, match="stands for"):
        passwords.reveal_all(hidden)


def test_secrets_import_nothing_heavy():
    code = "import sys, nnm_core.secrets; print({'pandas', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
