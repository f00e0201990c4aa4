"""Which model to call, where, and at what price."""

from pathlib import Path
from typing import Any, Literal

from runner.settings import Settings, setting

Api = Literal["chat", "responses", "messages", "gemini"]
WITHOUT_PROVIDER = ("reference", "noop", "patches")


class Price(Settings):
    """What one model's tokens cost."""

    input: float = setting(..., "USD per million input tokens.", ge=0)
    output: float = setting(..., "USD per million output tokens, reasoning included.", ge=0)
    cache_read: float | None = setting(None, "USD per million tokens read from the cache. Unset: as `input`.", ge=0)
    cache_write: float | None = setting(None, "USD per million tokens written to the cache. Unset: as `input`.", ge=0)


class ModelSettings(Settings):
    """The model under test: a provider's, or a stand-in that gives patches without calling one."""

    id: str = setting("reference", "`provider/id`, or one of `reference`, `noop` and `patches`.")
    label: str | None = setting(None, "The name shown in results. Unset: the id.")
    path: Path | None = setting(None, "For `patches`: a folder of diffs, a predictions file or an earlier run.")
    sample: bool = setting(False, "Marks bundled sample patches, which are no real model's work.")
    base_url: str | None = setting(None, "The server's address. Unset: the provider's own.")
    api_key_env: str | None = setting(None, "Name of the variable that holds the key. Unset: the provider's usual one.")
    api: Api | None = setting(None, "The API to use where a provider has several. Unset: its usual one.")
    price: Price | None = setting(None, "`{input, output, cache_read, cache_write}` in USD per million tokens.")
    also: tuple[str, ...] = setting((), "More of this provider's models that an agent program may call.")
    parameters: dict[str, Any] = setting({}, "Request settings for `agent` and `oneshot`, such as `{thinking: high}`.")
    retries: int = setting(7, "Further tries of a call after a rate limit or an outage.", ge=0)
    training_cutoff: str | None = setting(
        None, "Last day of the model's training data (YYYY-MM-DD).", pattern=r"^\d{4}-\d\d-\d\d$"
    )

    @property
    def needs_provider(self) -> bool:
        return self.id not in WITHOUT_PROVIDER

    @property
    def provider(self) -> str:
        return self.id.partition("/")[0]

    @property
    def name(self) -> str:
        """The id as the provider knows it."""
        return self.id.partition("/")[2]

    @property
    def callable_names(self) -> tuple[str, ...]:
        """The provider's models that a trial may call."""
        return self.name, *(name.removeprefix(f"{self.provider}/") for name in self.also)


class PricingSettings(Settings):
    models: dict[str, Price] = setting({}, "Prices that replace the bundled ones, by `provider/id`.")
    reviewer_hourly_usd: float = setting(100, "What an hour of code review costs.", ge=0)
