import subprocess
import sys
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data import providers

from gateway.apis.base.api import Usage
from gateway.config.loading import validated
from gateway.errors import ConfigError
from gateway.prices import Prices, known_window

WHEN = datetime(2027, 1, 4, 12, tzinfo=UTC)
HOSTS = {
    "openai": "https://api.openai.com",
    "anthropic": "https://api.anthropic.com",
    "google": "https://generativelanguage.googleapis.com",
    "deepseek": "https://api.deepseek.com",
    "groq": "https://api.groq.com/openai/v1",
    "perplexity": "https://api.perplexity.ai",
}


def configured(prices):
    return Prices(validated({"prices": prices}).prices)


@pytest.mark.parametrize("seller", HOSTS)
@pytest.mark.parametrize("prompt", [5000, 200_000, 200_001, 900_000])
def test_each_listed_model_costs_what_the_list_itself_calculates(seller, prompt):
    usage = Usage(prompt=prompt, cached=1000, completion=300, cache_write=700, cache_write_1h=200, searches=2)
    theirs = genai_prices.Usage(
        input_tokens=prompt,
        cache_read_tokens=1000,
        output_tokens=300,
        cache_write_tokens=700,
        cache_write_1h_tokens=200,
        web_searches=2,
    )
    names = [model.id for provider in providers if provider.id == seller for model in provider.models]
    prices = {name: configured({}).of(name, HOSTS[seller], when=WHEN.timestamp()) for name in names}
    known = {name: price for name, price in prices.items() if price.label == name}
    assert len(known) > len(names) / 2
    for name, price in known.items():
        wanted = genai_prices.calc_price(theirs, name, provider_id=seller, genai_request_timestamp=WHEN)
        assert price.cost(usage) == pytest.approx(float(wanted.total_price)), name


def test_the_first_pattern_wins_over_later_ones_and_the_list():
    prices = configured({"GPT-4o-m*": {"input": 1, "output": 2}, "gpt*": {"input": 3, "output": 4, "cache_read": 0}})
    usage = Usage(prompt=2_000_000, cached=1_000_000, completion=1_000_000)
    seen = [(price.label, price.cost(usage)) for price in map(prices.of, ["gpt-4o-mini", "gpt-4o"])]
    assert seen == [("GPT-4o-m*", 4), ("gpt*", 7)]


@pytest.mark.parametrize("name", ["gpt-4o", "GPT-4o-2024-08-06", "openai/gpt-4o", "team/eu/gpt-4o"])
def test_a_models_other_names_have_its_label(name):
    assert configured({}).of(name, "http://127.0.0.1:4000").label == "gpt-4o"


@pytest.mark.parametrize("name", ["harbour-7b", "", None, "\ud800" * 1000])
def test_an_unknown_model_costs_nothing(name):
    price = configured({}).of(name)
    assert (price.label, price.is_known, price.cost(Usage(prompt=10, completion=10))) == ("other", False, 0)
    assert known_window(name) is None


def test_a_priority_request_is_dearer():
    usual, priority = (configured({}).of("gpt-5", service_tier=tier).rates(1).output for tier in ("auto", "priority"))
    assert priority > usual


def test_the_window_is_the_lists():
    assert known_window("gpt-4o-2024-08-06") == 128_000


@pytest.mark.parametrize(
    ("written", "meant"),
    [("$40", 40), ("1,200.50", 1200.5), ("0.5 USD", 0.5), ("US$ 1 200", 1200), ("1e-2", 0.01)],
)
def test_dollars_as_people_type_them(written, meant):
    assert validated({"prices": {"m": {"input": written, "output": 0}}}).prices["m"].input == meant


@pytest.mark.parametrize("written", ["0,125", "1,5", "1.200,50", "€40", "40k", True, -1, float("nan"), "inf", ""])
def test_doubtful_dollars_are_refused(written):
    with pytest.raises(ConfigError, match=r"prices\.m\.input: "):
        validated({"prices": {"m": {"input": written, "output": 0}}})


def test_the_list_is_not_imported_until_it_is_needed():
    code = "import sys, gateway.prices; gateway.prices.Prices({}); sys.exit('genai_prices' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
