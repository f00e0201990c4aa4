"""What tokens cost: the model's own price, else the pricing file's, else the one bundled with genai-prices."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple

from runner.config.schema.model import ModelSettings, Price, PricingSettings
from runner.providers.endpoints import PROVIDERS
from runner.records import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo


class Terms(NamedTuple):
    """What changes a call's price besides its model, date and token counts."""

    variant: Mapping[str, str] = {}  # such as a priority tier
    long_cache_write: int = 0  # the part of `cache_write` that is kept for an hour


@dataclass(frozen=True)
class PriceList:
    model: ModelSettings
    pricing: PricingSettings

    def knows(self, name: str) -> bool:
        return bool(self._own(name) or self._bundled(name))

    def cost(
        self, name: str, usage: Usage, terms: Terms, at: datetime, served: str | None = None
    ) -> tuple[float | None, dict[str, Any]]:
        """Dollars, and the prices behind them in USD per million tokens."""
        from genai_prices import types

        if own := self._own(name):
            source = "config"
            rates = {kind: own.input if rate is None else rate for kind, rate in own}
            price = types.ModelPrice(**{f"{kind}_mtok": Decimal(str(rate)) for kind, rate in rates.items()})
        elif listed := (served and self._bundled(served)) or self._bundled(name):
            source, price = f"genai-prices:{listed.id}", listed.get_prices(at, terms.variant)
        else:
            return None, {}
        prompt = usage.total - usage.output
        counts = types.Usage(
            input_tokens=prompt,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
            cache_write_1h_tokens=min(terms.long_cache_write, usage.cache_write),
            output_tokens=usage.output,
        )
        used = {
            key.removesuffix("_mtok"): float(types.calc_unit_price(rate, 1, prompt, 1))
            for key, rate in vars(price).items()
            if key.endswith("_mtok") and rate is not None
        }
        return float(price.calc_price(counts)["total_price"]), {"source": source, **terms.variant, **used}

    def ceiling(self, name: str, input_tokens: int, terms: Terms) -> tuple[float, float]:
        """The most that a prompt can cost, and the cost of each output token after it. Zeros if unpriced."""
        _, rates = self.cost(name, Usage(input=input_tokens), terms, datetime.now(UTC))
        kinds = ["input", "cache_write", *(["cache_write_1h"] if terms.long_cache_write else [])]
        return max(rates.get(kind, 0) for kind in kinds) * input_tokens / 1e6, rates.get("output", 0) / 1e6

    def _own(self, name: str) -> Price | None:
        if name == self.model.name and self.model.price:
            return self.model.price
        return self.pricing.models.get(f"{self.model.provider}/{name}") or self.pricing.models.get(name)

    def _bundled(self, name: str) -> "ModelInfo | None":
        from genai_prices.data_snapshot import get_snapshot

        catalogue = get_snapshot()
        seller = PROVIDERS[self.model.provider].seller if self.model.provider in PROVIDERS else None
        if self.model.base_url:
            with suppress(LookupError):
                seller = catalogue.find_provider(None, None, self.model.base_url).id
        with suppress(LookupError):
            return catalogue.find_provider_model(name, None, seller, None)[1] if seller else None
        return None
