"""Asks for the usage that a quota needs. Unlike a fit, this changes the request in every mode."""

from msgspec.structs import replace

from gateway.apis.base.api import Api
from gateway.apis.base.edits import Draft
from gateway.fitting.fitter import Fitted
from gateway.fitting.mends import Mends


def ask_for_usage(fitted: Fitted, api: Api, mends: Mends) -> bool:
    """Repairs the fitted request, and tells so in its report. False if there was no need, or no way."""
    report = fitted.report
    if report.outcome == "refused" or not (repairs := api.ask_for_usage(fitted.request)):
        return False
    fields = tuple([str(key) for edits in repairs.values() for edit in edits for key in edit.path])
    if any(map(mends.refuses, fields)):
        return False
    fitted.added = replace(fitted.added, fields=fitted.added.fields + fields)
    draft = Draft(fitted.request).edited((), repairs)
    fitted.request = draft.request
    report.request = Draft(report.request).edited((), repairs).request  # another one in shadow mode
    report.repairs += draft.repairs
    return True
