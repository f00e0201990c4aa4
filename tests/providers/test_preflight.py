import subprocess
import sys
from datetime import date

import pytest
import yaml
from support.provider import PRICE
from support.provider_trials import CONF

from runner.config.schema.limits import Limits
from runner.config.schema.model import ModelSettings, PricingSettings
from runner.errors import SetupError
from runner.providers.endpoints import endpoint_of
from runner.providers.preflight import check, is_priced
from runner.providers.retirement import retirement_notice


def checked(model_id, limits=None, need_key=False, **settings):
    return check(ModelSettings(id=model_id, **settings), PricingSettings(), Limits(**limits or {}), need_key=need_key)


@pytest.mark.parametrize(
    ("model_id", "settings", "cause"),
    [
        ("antropic/claude", {}, "anthropic, openai"),
        ("openai/", {}, "provider/id"),
        ("azure/mine", {}, "needs model.base_url"),
        ("openai/m", {"base_url": "localhost:8000"}, "must look like"),
        ("openai/m", {"base_url": "https://me:secret@example.com/v1"}, "no password"),
        ("openai/m", {"api_key_env": "sk-secret"}, "not the key"),
        ("openai/m", {"api": "gemini"}, "speaks responses, chat"),
        ("openai/m", {"api_key_env": "NO_SUCH_KEY", "need_key": True}, "NO_SUCH_KEY is not set"),
        ("openai/m", {"limits": {"run_usd": 50}}, "no price is known"),
        ("openai/o3", {"also": ["mystery"], "limits": {"trial_usd": 1}}, "openai/mystery"),
        ("openai/m", {"price": PRICE, "limits": {"trial_usd": 0.001}}, "too small for one call"),
    ],
)
def test_refusals_name_the_cause(model_id, settings, cause):
    with pytest.raises(SetupError, match=cause) as raised:
        checked(model_id, **settings)
    assert "secret" not in str(raised.value)


def test_an_unpriced_model_runs_with_a_warning_under_the_default_caps():
    (warning,) = checked("ollama/qwen3-coder", need_key=True)
    assert "only tokens bound it" in warning


@pytest.mark.parametrize(
    ("model_id", "typed", "url"),
    [
        ("ollama/m", "http://gpu:11434/", "http://gpu:11434/v1/chat/completions"),
        ("openai/m", "http://gpu/v1/chat/completions", "http://gpu/v1/chat/completions"),
        ("anthropic/m", "https://proxy/v1", "https://proxy/v1/messages"),
        ("anthropic/m", None, "https://api.anthropic.com/v1/messages"),
        ("openai/m", None, "https://api.openai.com/v1/responses"),
        ("azure/m", "https://mine.openai.azure.com/openai/", "https://mine.openai.azure.com/openai/v1/responses"),
        ("gemini/m", None, "https://generativelanguage.googleapis.com/v1beta/models/m:generateContent"),
        ("vertex/m", None, "https://aiplatform.googleapis.com/v1/publishers/google/models/m:generateContent"),
    ],
)
def test_addresses_as_people_type_them(model_id, typed, url):
    endpoint = endpoint_of(ModelSettings(id=model_id, base_url=typed))
    assert endpoint.url(endpoint.apis[0], "m", False) == url


def test_the_key_for_openai_is_not_sent_to_another_server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    assert endpoint_of(ModelSettings(id="openai/m", base_url="http://gpu/v1")).credentials("chat") == {}
    assert endpoint_of(ModelSettings(id="openai/m")).credentials("chat") == {"authorization": "Bearer for-openai"}


@pytest.mark.parametrize(
    ("provider", "name", "today", "notice"),
    [
        ("anthropic", "claude-opus-4-5", date(2027, 1, 1), "retires on 2027-01-22"),
        ("openai", "o3", date(2027, 1, 1), "was retired on 2026-12-11"),
        ("gemini", "gemini-2.5-pro", date(2026, 11, 1), "recommends gemini-3.8-flash"),
        ("vertex", "gemini-2.5-pro", date(2026, 11, 1), "was retired on 2026-10-20"),
    ],
)
def test_retirement(provider, name, today, notice):
    assert notice in retirement_notice(provider, name, today)


@pytest.mark.parametrize(("provider", "name"), [("anthropic", "claude-opus-4-5"), ("ollama", "gpt-4-0314")])
def test_no_notice_of_a_distant_retirement_or_another_providers(provider, name):
    assert retirement_notice(provider, name, date(2026, 1, 1)) is None


def test_a_run_warns_of_a_retired_model(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    assert "was retired" in checked("openai/gpt-4-0314", need_key=True)[0]


def test_bundled_models_are_priced_unless_they_run_locally():
    models = [ModelSettings(**yaml.safe_load(path.read_text()) or {}) for path in CONF.glob("model/*.yaml")]
    unpriced = {model.provider for model in models if model.needs_provider and not is_priced(model, PricingSettings())}
    assert unpriced == {"ollama"}


def test_planning_imports_no_sdk():
    program = """
import sys
import runner.harnesses.agent, runner.harnesses.command, runner.harnesses.oneshot
from runner.providers.preflight import *
check(ModelSettings(id="openai/o3"), PricingSettings(), Limits(), need_key=False)
assert not {"pydantic_ai", "openai", "anthropic", "jinja2", "aiohttp"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
