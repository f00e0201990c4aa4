"""Writes `.hydra/`, from which a run can be repeated."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from omegaconf import MISSING

from runner.config.loading.composing import to_yaml
from runner.config.loading.interpolation import map_text
from runner.config.loading.overrides import ConfigOverride
from runner.redaction import hide_secret_variables, redact, without_credentials
from runner.storage import files

logger = logging.getLogger(__name__)

ADDRESS = re.compile(r"[\w+.-]+://\S*")
CREDENTIALS_FROM_A_VARIABLE = re.compile(r"(?<=://)(?:[\w.-]+:|\$\{oc\.env:\w+\}:)?\$\{oc\.env:\w+\}@")


def save_hydra_folder(folder: Path, values: Mapping[str, Any], overrides: Sequence[ConfigOverride]) -> None:
    """As in Hydra, nothing is resolved, so `${oc.env:TOKEN}` names a secret without holding it."""
    hide_secret_variables(os.environ)
    config = {key: value for key, value in values.items() if key != "out"}  # a repeat goes to a new folder
    words = [str(replace(override, text=_without_secrets(override.key, override.text))) for override in overrides]
    files.replace(folder / ".hydra/config.yaml", to_yaml(map_text(config, _without_secrets)))
    files.replace(folder / ".hydra/overrides.yaml", to_yaml(words))


def _without_secrets(key: str, text: str) -> str:
    """An address loses its credentials. Other text is no use with a part cut out, so a repeat must give it again."""
    written_out = CREDENTIALS_FROM_A_VARIABLE.sub("", text)
    if redact(written_out) == written_out:
        return text
    logger.info("%s is saved in .hydra/ without its secret", key)
    address = without_credentials(text)
    if ADDRESS.fullmatch(text) and redact(address) == address:
        return address
    return str(MISSING)
