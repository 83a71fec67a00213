"""Damaged files end in a table or an InputError, and no row goes uncounted."""

import gzip
import json
import random

import pytest

from nnm_core.errors import InputError
from nnm_core.sources import demo

FRAME = demo.generate(40).drop(columns="truth").assign(text="a, b")
DATED = FRAME.assign(timestamp=[f"{day % 28 + 1} März 2024 14:05" for day in range(40)])
LINES = {
    "csv": FRAME.to_csv(index=False),
    "dated": DATED.drop(columns="text").to_csv(index=False, sep=";", decimal=","),
    "bare": FRAME.drop(columns="text").to_csv(index=False, header=False, sep=" "),
    "colons": FRAME.drop(columns="text").to_csv(index=False, header=False).replace(",", "::"),
    "json lines": FRAME.to_json(orient="records", lines=True),
}
WHOLE = {
    "json": json.dumps(FRAME.to_dict("records"), indent=1),
    "matrix": FRAME.pivot(index="user", columns="item", values="rating").to_csv(),
    "market": "%%MatrixMarket matrix coordinate real general\n99 99 40\n"
    + FRAME.iloc[:, :3].to_csv(index=False, header=False, sep=" "),
}
HARMLESS = [*",;\t |:.-+eE0123456789%#=é²\u0663", "::", "NaN", "inf", "1e999", "9" * 25, "null"]
ANY = [*HARMLESS, *'"\\\n\r\0{}[]\ufeff\x1a\x85\u2028', '""', "\n\n", "\r\n"]
SETTINGS = [{}, {}, {}, {"wide": True}, {"header": False}, {"missing": 1}, {"day_first": True}]


def damage(text, pieces, rng):
    for _ in range(rng.choice([1, 2, 5, 20])):
        at, piece = rng.randrange(len(text) + 1), rng.choice([*pieces, ""])
        text = text[:at] + piece + text[at + rng.choice([0, 0, 1, 3, 12]) :]
    return text


def attempt(seed, read):
    rng = random.Random(seed)
    form = rng.choice([*LINES, *WHOLE])
    text, settings, count = (LINES | WHOLE)[form], {}, None
    if form in LINES and rng.random() < 0.5:  # The lines stay, so they can be counted.
        lines, count = text.splitlines(), len(FRAME)
        for at in rng.sample(range(3, len(lines)), 4):
            lines[at] = "7" + damage(lines[at], HARMLESS, rng).replace('"', "")
        content = "\n".join(lines).encode()
    else:
        content = damage(text, ANY, rng).encode(rng.choice(["utf-8", "utf-8", "utf-16"]))
        content = gzip.compress(content) if rng.random() < 0.1 else content
        content = content[: rng.randrange(len(content))] if rng.random() < 0.2 else content
        settings = rng.choice(SETTINGS)
    try:
        table = read(content, max_unreadable=1, **settings)
    except InputError:
        return False
    assert len(table.to_frame()) + sum(table.set_aside_counts().values()) == table.source_rows
    assert table.source_rows == (count or table.source_rows)
    assert table.fingerprint
    return True


@pytest.mark.parametrize(
    "seeds", [range(150), pytest.param(range(150, 5000), marks=pytest.mark.long)], ids=len
)
def test_damaged_files(seeds, read):
    tables = 0
    for seed in seeds:
        try:
            tables += attempt(seed, read)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert tables > len(seeds) / 3
