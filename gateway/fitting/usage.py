"""Asks for the usage that a quota needs. Unlike a fit, this changes the request in every mode."""

from gateway.apis.base.api import Api
from gateway.apis.base.edits import Draft
from gateway.fitting.fitter import Fitted


def ask_for_usage(fitted: Fitted, api: Api) -> bool:
    """Repairs the fitted request, and tells so in its report. False if there was no need."""
    report = fitted.report
    if report.outcome == "refused" or not (repairs := api.ask_for_usage(fitted.request)):
        return False
    draft = Draft(fitted.request).edited((), repairs)
    fitted.request = draft.request
    report.request = Draft(report.request).edited((), repairs).request  # another one in shadow mode
    report.repairs += draft.repairs
    return True
