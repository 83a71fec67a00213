"""How a reproduction's page opens: each of the paper's claims, and whether it came back."""

from collections.abc import Sequence

from nnm_core.papers.claims import Claim
from nnm_core.report.page import Block, Caveat, Section
from nnm_core.report.tables import TextTable

_ANSWERS = {True: "yes", False: "no", None: "not tested"}


def score(claims: Sequence[Claim]) -> str:
    tested = [claim.came_back for claim in claims if claim.came_back is not None]
    return f"Claims that came back: {sum(tested)} of the {len(tested)} tested."


def section(claims: Sequence[Claim], left_out: Sequence[str]) -> Section:
    rows = [[c.text, c.printed or "–", c.ours, _ANSWERS[c.came_back]] for c in claims]
    table = TextTable(["Claim", "Printed", "Ours", "Came back"], rows, "What the paper claims")
    models: list[Block] = [Caveat(sentence) for sentence in left_out]
    return Section("", [table, *(models or ["None of the paper's models was left out."])])
