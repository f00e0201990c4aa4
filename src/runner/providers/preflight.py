"""What can be known about a model before anything is spent."""

from datetime import date

from runner.config.schema.limits import Limits
from runner.config.schema.model import ModelSettings, PricingSettings
from runner.errors import SetupError
from runner.providers.accounting.ledger import CallEstimate, Ledger
from runner.providers.accounting.prices import PriceList
from runner.providers.endpoints import endpoint_of


def is_priced(model: ModelSettings, pricing: PricingSettings) -> bool:
    return model.needs_provider and all(map(PriceList(model, pricing).knows, model.callable_names))


def check(model: ModelSettings, pricing: PricingSettings, limits: Limits, *, need_key: bool) -> list[str]:
    """Raise SetupError if the model cannot be run, and return warnings. `need_key` says that calls will follow."""
    if not model.needs_provider:
        return []
    endpoint = endpoint_of(model)
    if need_key:
        endpoint.key()
    prices = PriceList(model, pricing)
    warnings = [_unpriced_warning(model, name, limits) for name in model.callable_names if not prices.knows(name)]
    account = Ledger(limits).account(("", 0), lambda call: None, model, pricing)
    account.reserve(CallEstimate(model.name, input_tokens=1000, output_tokens=256))  # refuses caps too small for it
    if need_key:
        from runner.providers.retirement import retirement_notice  # loads the provider's SDK

        notices = [retirement_notice(model.provider, name, date.today()) for name in model.callable_names]
        warnings += filter(None, notices)
    return warnings


def _unpriced_warning(model: ModelSettings, name: str, limits: Limits) -> str:
    """Raises SetupError if the user set a cap in dollars."""
    where = "'model.price={input:3,output:15}'" if name == model.name else "pricing.models"
    fix = f"Give its price in USD per million tokens, with {where}."
    for cap in ("run_usd", "trial_usd"):
        if cap in limits.model_fields_set:
            raise SetupError(f"limits.{cap} cannot hold: no price is known for {model.provider}/{name}. {fix}")
    return (
        f"No price is known for {model.provider}/{name}, so its cost is unknown and only tokens bound it "
        f"({limits.trial_tokens:,} a trial, {limits.run_tokens:,} a run). {fix}"
    )
