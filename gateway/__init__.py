"""Holds every LLM request to a token budget: as a reverse proxy, or in your own process with `fit`."""

# Lazy, so that `gateway --help` answers at once and `fit` needs no server.
lazy from gateway.config.budget import Budget
lazy from gateway.config.loading import load_config
lazy from gateway.config.models import Config
lazy from gateway.errors import BadRequest, ConfigError, GatewayError, PromptTooLong
lazy from gateway.fitting import Fitted, Report, fit
lazy from gateway.proxy.app import create_admin_app, create_app

__all__ = [
    "BadRequest",
    "Budget",
    "Config",
    "ConfigError",
    "Fitted",
    "GatewayError",
    "PromptTooLong",
    "Report",
    "create_admin_app",
    "create_app",
    "fit",
    "load_config",
]
