"""Where each provider is, which APIs it speaks, and where its key is. To add a provider, add it to `PROVIDERS`."""

import os
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from runner.config.schema.model import Api, ModelSettings
from runner.errors import SetupError
from runner.providers.protocols import PROTOCOLS
from runner.redaction import hide

VISIBLE_ASCII = re.compile(r"[!-~]+")
VARIABLE_NAME = re.compile(r"[A-Za-z_]\w*")
URL_WITHOUT_SECRETS = re.compile(r"https?://(\[[\da-fA-F:]+\]|[\w.-]+)(:\d{1,5})?(/[^\s?#]*)?")
API_VERSION = re.compile(r"/v\d")


@dataclass(frozen=True)
class Provider:
    """What is known of the part before the slash in `provider/id`."""

    apis: tuple[Api, ...]  # the usual one first
    key_variable: str | None
    price_list: str | None  # its id in genai-prices
    base_url: str
    version: str = ""  # added to a base_url that names none
    own_address: bool = False  # each user has their own, so `base_url` is only an example


GEMINI = Provider(("gemini",), "GEMINI_API_KEY", "google", "https://generativelanguage.googleapis.com", "/v1beta")
PROVIDERS = {
    "anthropic": Provider(("messages",), "ANTHROPIC_API_KEY", "anthropic", "https://api.anthropic.com", "/v1"),
    "openai": Provider(("responses", "chat"), "OPENAI_API_KEY", "openai", "https://api.openai.com/v1"),
    "gemini": GEMINI,
    "google": GEMINI,
    "ollama": Provider(("chat", "responses", "messages"), None, None, "http://localhost:11434", "/v1"),
    "openrouter": Provider(
        ("chat", "responses", "messages"), "OPENROUTER_API_KEY", "openrouter", "https://openrouter.ai/api/v1"
    ),
    "azure": Provider(
        ("responses", "chat"),
        "AZURE_OPENAI_API_KEY",
        "azure",
        "https://RESOURCE.openai.azure.com",
        "/openai/v1",
        own_address=True,
    ),
    "bedrock": Provider(
        ("messages",),
        "AWS_BEARER_TOKEN_BEDROCK",
        "aws",
        "https://bedrock-mantle.REGION.api.aws/anthropic",
        "/v1",
        own_address=True,
    ),
    "vertex": Provider(
        ("gemini",), "GOOGLE_API_KEY", "google", "https://aiplatform.googleapis.com/v1/publishers/google"
    ),
}


@dataclass(frozen=True)
class Endpoint:
    """A provider as one model's settings reach it."""

    provider: str
    base_url: str
    apis: tuple[Api, ...]
    key_variable: str | None

    def url(self, api: Api, name: str, stream: bool) -> str:
        return self.base_url + PROTOCOLS[api].url_path(name, stream)

    def key(self) -> str:
        if self.key_variable is None:
            return ""
        key = os.environ.get(self.key_variable, "").strip()
        hide(key)
        if not key:
            raise SetupError(
                f"{self.key_variable} is not set. Export your {self.provider} key in it, "
                "or name another variable with model.api_key_env."
            )
        if not VISIBLE_ASCII.fullmatch(key):
            raise SetupError(f"{self.key_variable} holds spaces or other characters that no key has. Copy it again.")
        return key

    def credentials(self, api: Api) -> dict[str, str]:
        key = self.key()
        return PROTOCOLS[api].key_header(self.provider, key) if key else {}


def endpoint_of(model: ModelSettings) -> Endpoint:
    provider = PROVIDERS.get(model.provider)
    if provider is None or not model.name:
        raise SetupError(
            f"model={model.id} is not provider/id with a known provider: {', '.join(PROVIDERS)}. "
            "For any other chat-completions server use model=openai/<id> with model.base_url."
        )
    if model.api and model.api not in provider.apis:
        raise SetupError(f"model.api={model.api}: {model.provider} speaks {', '.join(provider.apis)}.")
    # The value is left out of the message: what people put here by mistake is the key.
    if model.api_key_env and not VARIABLE_NAME.fullmatch(model.api_key_env):
        hide(model.api_key_env)
        raise SetupError("model.api_key_env takes the name of the variable that holds the key, not the key.")
    base_url = _base_url(model, provider)
    apis, key_variable = provider.apis, provider.key_variable
    if model.provider == "openai" and base_url != provider.base_url:
        # Someone else's server: it may speak only chat completions, and must not be sent the key for OpenAI.
        apis = ("chat", "responses")
        key_variable = None
    return Endpoint(model.provider, base_url, (model.api,) if model.api else apis, model.api_key_env or key_variable)


def _base_url(model: ModelSettings, provider: Provider) -> str:
    if not model.base_url and provider.own_address:
        raise SetupError(f"{model.provider} needs model.base_url, such as {provider.base_url}.")
    url = (model.base_url or provider.base_url).strip().rstrip("/")
    if not URL_WITHOUT_SECRETS.fullmatch(url):
        raise SetupError(
            "model.base_url must look like http://localhost:8000/v1, with no password or query. "
            "The key goes in the variable that model.api_key_env names."
        )
    for protocol in PROTOCOLS.values():
        url = url.removesuffix(protocol.path)
    if not provider.version or API_VERSION.search(urlsplit(url).path):
        return url
    return url.removesuffix("/openai") + provider.version
