"""What can be known about a model before anything is spent."""

from datetime import date

from runner.config.schema.limits import Limits
from runner.config.schema.model import ModelSettings, PricingSettings
from runner.errors import SetupError
from runner.providers.accounting.ledger import Ledger, Order
from runner.providers.accounting.prices import PriceList
from runner.providers.endpoints import endpoint_of
from runner.providers.retirement import retirement_notice

SMALLEST_CALL = (1000, 256)  # tokens in and out


def is_priced(model: ModelSettings, pricing: PricingSettings) -> bool:
    return model.needs_provider and all(map(PriceList(model, pricing).knows, model.callable_names))


def check(model: ModelSettings, pricing: PricingSettings, limits: Limits, *, need_key: bool) -> list[str]:
    """Raises SetupError if the model cannot be run; returns warnings."""
    if not model.needs_provider:
        return []
    endpoint = endpoint_of(model)
    if need_key:
        endpoint.key()
    warnings = []
    for name in model.callable_names:
        if notice := retirement_notice(model.provider, name, date.today()):
            warnings.append(notice)
        if not PriceList(model, pricing).knows(name):
            warnings.append(_unpriced(model, name, limits))
    Ledger(limits).account(("", 0), lambda _: None, model, pricing).reserve(Order(model.name, *SMALLEST_CALL))
    return warnings


def _unpriced(model: ModelSettings, name: str, limits: Limits) -> str:
    where = "'model.price={input:3,output:15}'" if name == model.name else "pricing.models"
    fix = f"Give its price in USD per million tokens, with {where}."
    if caps := sorted({"trial_usd", "run_usd"} & limits.model_fields_set):
        raise SetupError(f"limits.{caps[0]} cannot hold: no price is known for {model.provider}/{name}. {fix}")
    return (
        f"No price is known for {model.provider}/{name}, so its cost is unknown and only tokens bound it "
        f"({limits.trial_tokens:,} a trial, {limits.run_tokens:,} a run). {fix}"
    )
