"""One pass over the logs."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec import Struct
lazy from tqdm import tqdm

from gateway.apis.base.api import Api
from gateway.cli import printable
from gateway.cli.logs import LoggedRequest, budget_owner, records_of, request_in, try_logged
from gateway.cli.replay.bills import Bills
from gateway.cli.replay.totals import Totals
from gateway.cli.terminal import counted, shortened
from gateway.config.budget import Budget
from gateway.config.layers import Budgets
from gateway.config.models import DEFAULT, Config
from gateway.errors import BadRequest, ConfigError
from gateway.fitting.trial import Trial
from gateway.wire import Json

_LISTED_BAD_LINES = 100
_LONGEST_MODEL = 60  # characters that are shown
# An estimate may be off by this much, but a bill beyond it shows that the log lacks a part of the prompt.
_BILL_FACTOR, _BILL_SLACK = 1.5, 500


class Source(Struct, frozen=True):
    """The logs, and what the flags say of their requests."""

    files: Sequence[str]
    tenant: str | None
    api: Api | None
    model: str | None
    copies: Mapping[str, str] = {}  # of the files that can be read only once


class Replay:
    def __init__(self) -> None:
        self.tenants: dict[str, Totals] = {}
        self.strangers: set[str] = set()  # the tenants of a capture that the config does not have
        self.share = 1.0  # the least that a capture kept
        self.other_routes = 0
        self.bad_lines = 0
        self.first_bad_lines: list[Json] = []

    @functools.cached_property
    def totals(self) -> Totals:
        return Totals.of_all(self.tenants.values())

    def as_dict(self) -> Json:
        return {
            "tenant": next(iter(self.tenants)) if len(self.tenants) == 1 else None,
            **self.totals.as_dict(),
            "tenants": {name: totals.as_dict() for name, totals in self.tenants.items()},
            "share": self.share,
            "other_routes": self.other_routes,
            "bad_lines": self.bad_lines,
            "first_bad_lines": self.first_bad_lines,
        }


def replay(
    source: Source,
    config: Config,
    adjust: Callable[[Budget], Budget] | None = None,
    priced: bool = True,
    quiet: bool = False,
) -> Replay:
    """Unless `quiet`, it names the records that it cannot read on standard error. Raises ConfigError."""
    result = Replay()
    Budgets(config, source.tenant or DEFAULT)  # so that an unknown tenant is named first
    with contextlib.closing(Bills(config)) as bills:
        for request, owner, trial in _trials(source, config, adjust, result, quiet):
            name = source.tenant or request.tenant or DEFAULT
            if name not in result.tenants:
                result.tenants[name] = Totals()
                result.strangers |= {name} - {owner}
            result.share = min(result.share, request.share)
            (totals := result.tenants[name]).add(trial)
            if (
                priced
                and not trial.report.refusal
                and not bills.add(name, _url(config, owner, trial.api), request, trial)
            ):
                totals.add_unpriced([shortened(trial.model or "no model", _LONGEST_MODEL)])
        for name, its_bills in bills.by_tenant().items():
            result.tenants[name].bills = its_bills
    if not result.tenants:
        others = f", only {counted(result.other_routes, 'line')} for other routes" if result.other_routes else ""
        cause = " that can be read" if result.bad_lines else others or "; write one JSON request a line, in UTF-8"
        raise ConfigError(f"{' and '.join(source.files)} holds no chat request{cause}")
    result.tenants = dict(sorted(result.tenants.items()))
    return result


def _trials(
    source: Source, config: Config, adjust: Callable[[Budget], Budget] | None, result: Replay, quiet: bool
) -> Iterator[tuple[LoggedRequest, str, Trial]]:
    """With each, the tenant whose budget it was tried under. What is skipped is counted in `result`."""
    budgets = functools.cache(functools.partial(Budgets, config))
    for file in source.files:
        for place, record in records_of(source.copies.get(file, file), config.server.max_body_bytes):
            try:
                if not (request := request_in(record)):
                    result.other_routes += 1
                    continue
                owner = budget_owner(request, config, source.tenant)
                trial = try_logged(request, budgets(owner), source.api, source.model, adjust)
                _check_whole(request, trial)
            except BadRequest as error:
                problem = str(error).replace(" at line 1 column ", " at column ")  # the parser saw this line alone
                result.bad_lines += 1
                if result.bad_lines <= _LISTED_BAD_LINES:
                    result.first_bad_lines.append({"file": file, "line": place.number, "error": problem})
                    if not quiet:
                        tqdm.write(printable(f"{file}: {place}: {problem}"), sys.stderr)
            else:
                yield request, owner, trial


def _check_whole(request: LoggedRequest, trial: Trial) -> None:
    if request.billed > (found := trial.report.tokens.before) * _BILL_FACTOR + _BILL_SLACK:
        raise BadRequest(f"the prompt was billed {request.billed:,} tokens, but the log holds only {found:,} of them")


def _url(config: Config, tenant: str, api: Api) -> str:
    """Hosts sell one model at different prices."""
    names = config.tenants[tenant].upstreams if tenant in config.tenants else {DEFAULT: DEFAULT}
    upstream = config.upstreams.get(names.get(api.name, names[DEFAULT]))
    return upstream.url if upstream else ""
