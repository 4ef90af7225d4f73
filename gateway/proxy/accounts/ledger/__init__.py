"""Where spending is kept: a SQLite file for one gateway, or a Redis or Valkey that replicas share."""

from gateway.config.environment import secret
from gateway.config.models import Config
from gateway.proxy.accounts.ledger.base import Ledger
lazy from gateway.proxy.accounts.ledger.file import UsageFile
lazy from gateway.proxy.accounts.ledger.store import QuotaStore  # its client is slow to import


def ledger_of(config: Config) -> Ledger | None:
    """It is not yet opened. Raises ConfigError."""
    server = config.server
    if server.quota_store:
        variable = server.quota_store_password_env
        return QuotaStore(server.quota_store, variable and secret(variable, "server.quota_store_password_env"))
    return UsageFile(path) if (path := config.usage_file) else None
