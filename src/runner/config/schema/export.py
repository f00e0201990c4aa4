"""The keys under `export`."""

from typing import Literal

from runner.settings import Settings, setting


class ExportSettings(Settings):
    format: Literal["swebench", "harbor", "predictions"] = setting(
        "swebench", "Tasks as `swebench` instances or `harbor` folders, or a run's patches as `predictions`."
    )
    images: bool | None = setting(None, "Build an image for each task. Unset: whenever the sandbox is Docker.")
    image_prefix: str = setting(
        "ownbench", "What images' names start with, such as your registry.", pattern=r"^[a-z0-9][a-z0-9._:/-]*$"
    )
    network: Literal["no-network", "public"] = setting(
        "no-network", "The network of Harbor tasks. With `public`, an agent can look the fix up."
    )
    evaluation_share: float | None = setting(
        None, "Split the tasks, giving about this share to evaluation and the rest to training.", gt=0, lt=1
    )
    seed: int = setting(0, "Chooses the split.")
