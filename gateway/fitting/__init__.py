"""Read, allocate, write, cap and report: the one path that the proxy, the commands and the library all take."""

from gateway.fitting.fitter import Fitted, fit, fit_or_refuse
from gateway.fitting.report import Report

__all__ = ["Fitted", "Report", "fit", "fit_or_refuse"]
