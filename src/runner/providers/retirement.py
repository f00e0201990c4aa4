"""Announced retirements of model ids, from pydantic-ai's model profiles. Importing this takes a second or more."""

from datetime import date

from pydantic_ai.profiles import ModelDeprecation

from runner.providers.endpoints import PROVIDERS
from runner.providers.sdk import sdk_model

NOTICE_DAYS = 120


def retirement_notice(provider: str, name: str, today: date) -> str | None:
    deprecation = _deprecation(provider, name)
    if deprecation is None:
        return None
    day = deprecation.retirement_date
    if day is None:
        state = "is deprecated"
    elif day <= today:
        state = f"was retired on {day}"
    elif (day - today).days <= NOTICE_DAYS:
        state = f"retires on {day}"
    else:
        return None
    advice = f" Its maker recommends {deprecation.replacement}." if deprecation.replacement else ""
    return f"{provider}/{name} {state}.{advice}"


def _deprecation(provider: str, name: str) -> ModelDeprecation | None:
    """Resellers keep schedules of their own, of which pydantic-ai knows only Vertex's."""
    if provider in ("anthropic", "openai", "gemini", "google"):
        return sdk_model(provider, PROVIDERS[provider].apis[0], name).profile.get("deprecation")
    if provider == "vertex":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google_cloud import GoogleCloudProvider

        return GoogleModel(name, provider=GoogleCloudProvider(api_key="unused")).profile.get("deprecation")
    return None
