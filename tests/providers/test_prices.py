from datetime import UTC, datetime

import pytest
from support.provider import PRICE

from runner.config.schema.model import ModelSettings, Price, PricingSettings
from runner.providers.accounting.prices import PriceList, PriceModifiers
from runner.records import Usage

MILLION = 1_000_000
DAY = datetime(2026, 1, 1, tzinfo=UTC)


def cost(model_id, usage, modifiers=PriceModifiers(), at=DAY, served=None, pricing=None, **settings):  # noqa: B008
    model = ModelSettings(id=model_id, **settings)
    return PriceList(model, pricing or PricingSettings()).cost(model.name, usage, modifiers, at, served)


@pytest.mark.parametrize("settings", [{}, {"price": PRICE}])
def test_each_token_is_in_one_bucket(settings):
    usage = Usage(input=3, cache_write=12_304, output=550, reasoning=400)
    assert cost("anthropic/claude-sonnet-4-5", usage, **settings)[0] == pytest.approx(0.054399)


def test_a_long_prompt_is_priced_at_its_tier():
    usd, prices = cost("anthropic/claude-sonnet-4-5", Usage(input=100_000, cache_read=150_000, output=1000))
    assert usd == pytest.approx(0.1 * 6 + 0.15 * 0.6 + 0.001 * 22.5)
    assert prices["input"] == 6
    assert prices["source"] == "genai-prices:claude-sonnet-4-5"


def test_an_hour_in_the_cache_costs_more():
    usd, _ = cost("anthropic/claude-sonnet-4-5", Usage(cache_write=3000), PriceModifiers(long_cache_write=1000))
    assert usd == pytest.approx(0.002 * 3.75 + 0.001 * 6)


def test_a_priority_call_costs_more():
    usage = Usage(input=1000)
    assert cost("openai/gpt-6.2-sol", usage, PriceModifiers({"service_tier": "priority"}), datetime.now(UTC))[0] > 0.002


def test_the_price_is_that_of_the_day():
    days = (datetime(2025, 6, 1, tzinfo=UTC), datetime(2025, 7, 1, tzinfo=UTC))
    assert [cost("openai/o3", Usage(input=MILLION), at=day)[0] for day in days] == [10, 2]


def test_a_rerouted_call_is_priced_as_the_model_that_served_it():
    assert cost("openai/o3", Usage(input=MILLION), served="gpt-4o-2024-08-06")[0] == 2.5


def test_the_models_price_beats_the_pricing_file_which_beats_the_bundle():
    pricing = PricingSettings(models={"openai/o3": Price(input=7, output=1)})
    usage = Usage(cache_read=MILLION)
    assert cost("openai/o3", usage, pricing=pricing)[0] == 7
    assert cost("openai/o3", usage, pricing=pricing, price=PRICE)[0] == 0.3


def test_the_models_price_is_not_that_of_its_helpers():
    prices = PriceList(ModelSettings(id="openai/mine", price=PRICE), PricingSettings())
    assert prices.cost("o3", Usage(input=MILLION), PriceModifiers(), DAY)[0] == 2


def test_another_sellers_address_brings_its_prices():
    assert cost("openai/deepseek-chat", Usage(input=MILLION), base_url="https://api.deepseek.com/v1")[0] > 0


@pytest.mark.parametrize("model_id", ["openai/deepseek-chat", "ollama/gpt-oss-20b"])
def test_unknown_is_not_zero(model_id):
    assert cost(model_id, Usage(input=MILLION)) == (None, {})
