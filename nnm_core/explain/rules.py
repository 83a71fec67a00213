"""The rules that a stored run followed, read from its manifest and put into words."""

from typing import Any

from nnm_core.methods.classes import Rule
from nnm_core.settings.method import MethodSettings
from nnm_core.settings.names import split
from nnm_core.store.manifest import Manifest


def options(manifest: Manifest) -> dict[str, Any]:
    """The run's settings, with the options after the method's colon in force."""
    own = {name: value for name, value in manifest.rules.items() if name != "extra"}
    return {"method": None} | manifest.settings | split(manifest.method)[1] | own


def method_settings(manifest: Manifest) -> MethodSettings:
    # Not validated, because that would import a method or a model of the user's own.
    return MethodSettings.model_construct(**options(manifest))


def class_rule(manifest: Manifest) -> tuple[Rule, str]:
    rule = Rule.of(method_settings(manifest), manifest.scale)
    low = "at most" if rule.medium_from > rule.lower else "below"
    high = "above" if rule.high_from > rule.upper else "at least"
    lead = "more than" if rule.margin else "at least as many as"
    rival = "the other two together" if rule.against_both else "each of the other two"
    return rule, (
        f"A rating is low if it is {low} {rule.lower:g}, and high if {high} {rule.upper:g}. "
        f"A user or an item has the class whose ratings number {lead} {rival}."
    )
