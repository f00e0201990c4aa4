"""The thresholds and assumptions that turn measures into decisions."""

from typing import Literal, Self

from pydantic import NonNegativeFloat, model_validator

from runner.settings import Settings, setting


class DecisionSettings(Settings):
    """The keys under `decision`."""

    unattended_above: float = setting(0.8, "An area is `unattended` when its whole interval is above this.", gt=0, lt=1)
    assist_above: float = setting(0.4, "An area is `assist` when its whole interval is above this.", gt=0, lt=1)
    not_yet_below: float = setting(0.5, "Any other area is `not_yet` when its interval is below this.", gt=0, lt=1)
    equivalence_margin: float = setting(
        0.1, "Two runs are `equivalent` when the interval of their difference is within this of zero.", gt=0, lt=1
    )
    work_mix: dict[str, NonNegativeFloat] = setting(
        {}, "Your mix of work as name: weight, for the weighted pass rate. Empty: areas by their recent changes."
    )
    work_mix_by: Literal["area", "kind", "size"] = setting("area", "The label that `work_mix` names.")
    assumed_merge_share: float = setting(
        0.5, "Share of passing patches taken as mergeable until there are reviews.", gt=0, le=1
    )
    assumed_review_minutes: float = setting(15, "Minutes to review a patch, until reviews are timed.", ge=0)

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        if max(self.assist_above, self.not_yet_below) > self.unattended_above:
            raise ValueError("assist_above and not_yet_below must not be higher than unattended_above")
        if self.work_mix and not any(self.work_mix.values()):
            raise ValueError("work_mix needs a weight above zero")
        if self.work_mix_by != "area" and not self.work_mix:
            raise ValueError(f"work_mix_by={self.work_mix_by} needs a work_mix, since history gives only areas")
        return self
