"""The settings that are tried for a model, and the choice among them on validation ratings."""

import numpy as np

from nnm_core.evaluation.trial import trial
from nnm_core.ratings import Ratings
from nnm_core.settings import ranges
from nnm_core.settings.method import MethodOptions
from nnm_core.settings.metric import lower_is_better
from nnm_core.settings.names import Supplied, split

_NEIGHBOURS = {"k": "20|40|80|160"}
_DESCENT = {"reg_all": "0.02|0.05|0.1", "n_epochs": "20|40"}
_SEARCHED = {
    **dict.fromkeys(("knn-basic", "knn-means", "knn-baseline"), _NEIGHBOURS),
    "resnick": {"k": "20|60|180"},
    "pcc": {"k": "20|60|180"},
    **dict.fromkeys(("svd", "svdpp", "mf"), _DESCENT),
    "nmf": {"reg_pu": "0.06|0.12|0.24", "reg_qi": "0.06|0.12"},
    "co-clustering": {"n_cltr_u": "2|3|5", "n_cltr_i": "2|3|5"},
    "consisrec": {"reg_all": "0.1|0.2|0.4"},
    "bayes": {"factors": "7|14|28"},
    "ease": {"regularization": "50|200|500|2000|8000|30000"},
    "als": {"factors": "16|32|64", "regularization": "3|30|100"},
}


def candidates(model: str) -> list[str]:
    """From the model's own ranges, or else from the usual ones for the options left open."""
    if isinstance(model, Supplied) or len(ranges.expand(model)) > 1:
        return ranges.expand(model)
    name, fixed = split(model)
    for option, values in _SEARCHED.get(name, {}).items():
        if option not in fixed:
            model = ranges.with_option(model, option, values)
    return ranges.expand(model)


def best(
    model: str, train: Ratings, raw: Ratings, validation: Ratings, settings: MethodOptions
) -> str:
    tried = candidates(model)
    if len(tried) == 1:
        return tried[0]
    values = np.array([trial(train, validation, each, settings, raw=raw).value() for each in tried])
    merits = -values if lower_is_better(settings.metric) else values
    return tried[int(np.nan_to_num(merits, nan=-np.inf).argmax())]
