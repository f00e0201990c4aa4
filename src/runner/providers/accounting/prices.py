"""What tokens cost: the model's own price, else the pricing file's, else the one bundled with genai-prices."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from runner.config.schema.model import ModelSettings, Price, PricingSettings
from runner.providers.endpoints import PROVIDERS
from runner.records import Usage

if TYPE_CHECKING:
    from genai_prices.data_snapshot import DataSnapshot
    from genai_prices.types import ModelInfo, TieredPrices


class PriceModifiers(NamedTuple):
    """What changes a call's price besides its model, date and token counts."""

    variant: Mapping[str, str] = {}  # such as a priority tier
    long_cache_write: int = 0  # the part of `cache_write` that is kept for an hour


@dataclass(frozen=True)
class PriceList:
    """The prices of a model, and of the others that its agent may call."""

    model: ModelSettings
    pricing: PricingSettings

    def knows(self, name: str) -> bool:
        return bool(self._configured(name) or self._bundled(name))

    def cost(
        self, name: str, usage: Usage, modifiers: PriceModifiers, at: datetime, served: str | None = None
    ) -> tuple[float | None, dict[str, Any]]:
        """Dollars, and the prices behind them in USD per million tokens."""
        from genai_prices import types

        if configured := self._configured(name):
            source = "config"
            rates = {kind: configured.input if rate is None else rate for kind, rate in configured}
            price = types.ModelPrice(**{f"{kind}_mtok": Decimal(str(rate)) for kind, rate in rates.items()})
        elif listed := self._bundled(served or name) or self._bundled(name):
            source = f"genai-prices:{listed.id}"
            price = listed.get_prices(at, modifiers.variant)
        else:
            return None, {}
        prompt_tokens = usage.total - usage.output
        counts = types.Usage(
            input_tokens=prompt_tokens,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
            cache_write_1h_tokens=min(modifiers.long_cache_write, usage.cache_write),
            output_tokens=usage.output,
        )
        rates = {
            key.removesuffix("_mtok"): _rate_for(rate, prompt_tokens)
            for key, rate in vars(price).items()
            if key.endswith("_mtok") and rate is not None
        }
        return float(price.calc_price(counts)["total_price"]), {"source": source, **modifiers.variant, **rates}

    def ceiling(self, name: str, input_tokens: int, modifiers: PriceModifiers) -> tuple[float, float]:
        """The most that a prompt can cost, and the cost of each output token after it. Zeros if unpriced."""
        _, rates = self.cost(name, Usage(input=input_tokens), modifiers, datetime.now(UTC))
        input_rate = max(rates.get("input", 0), rates.get("cache_write", 0))
        if modifiers.long_cache_write:
            input_rate = max(input_rate, rates.get("cache_write_1h", 0))
        return input_rate * input_tokens / 1e6, rates.get("output", 0) / 1e6

    def _configured(self, name: str) -> Price | None:
        if name == self.model.name and self.model.price:
            return self.model.price
        return self.pricing.models.get(f"{self.model.provider}/{name}") or self.pricing.models.get(name)

    def _bundled(self, name: str) -> "ModelInfo | None":
        provider = PROVIDERS.get(self.model.provider)
        price_list = provider.price_list if provider else None
        if self.model.base_url:
            with suppress(LookupError):  # a known provider's address brings its own prices
                price_list = _bundled_prices().find_provider(None, None, self.model.base_url).id
        if price_list:
            with suppress(LookupError):
                return _bundled_prices().find_provider_model(name, None, price_list, None)[1]
        return None


@cache
def _bundled_prices() -> "DataSnapshot":
    from genai_prices.data import providers
    from genai_prices.data_snapshot import DataSnapshot

    return DataSnapshot(providers, from_auto_update=False)


def _rate_for(rate: "Decimal | TieredPrices", prompt_tokens: int) -> float:
    if isinstance(rate, Decimal):
        return float(rate)
    reached = [tier.price for tier in rate.tiers if prompt_tokens > tier.start]
    return float(reached[-1] if reached else rate.base)
