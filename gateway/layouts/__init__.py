"""Recognises what applications and agents already send: retrieved passages ("hits"), and clients' markers."""

from gateway.layouts.clients import Mark, Markers, PinRule, markers_for
from gateway.layouts.finder import Finder, finder_for, matching_presets, presets_finding_more
from gateway.layouts.presets import PRESETS, UNNAMED_PRESETS
from gateway.layouts.rule import Rule
from gateway.layouts.span import Place, Span

__all__ = [
    "PRESETS",
    "UNNAMED_PRESETS",
    "Finder",
    "Mark",
    "Markers",
    "PinRule",
    "Place",
    "Rule",
    "Span",
    "finder_for",
    "markers_for",
    "matching_presets",
    "presets_finding_more",
]
