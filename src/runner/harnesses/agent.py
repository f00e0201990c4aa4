"""A small tool loop: the model runs commands and edits files until it stops or reaches a limit."""

import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from runner.harnesses.base import Assignment, Submission
from runner.harnesses.builtin import BuiltinHarness
from runner.records import Step
from runner.settings import setting

if TYPE_CHECKING:
    from runner.harnesses.tools import Toolbox
    from runner.providers.client import Conversation
    from runner.providers.meter import Meter

NUDGE = "Your reply was empty or was cut off. Go on with a tool call, or say that you are done."
NUDGES = 2


class Agent(BuiltinHarness):
    command_seconds: float = setting(300, "Time for one of the agent's commands.", gt=0)
    output_bytes: int = setting(16_000, "How much of a command's output the model sees: its start and end.", ge=200)

    bundled = {"system_prompt": "agent_system.md", "prompt": "agent.md"}

    @property
    def name(self) -> str:
        return "agent"

    def attempt(self, assignment: Assignment) -> Submission:
        from runner.harnesses.tools import TOOLS, Toolbox
        from runner.providers.accounting.ledger import TrialLimitReached
        from runner.providers.client import Conversation
        from runner.providers.meter import Meter

        shown = (assignment.statement, self.quoted_instructions(assignment.snapshot))
        with assignment.workspaces.open(overlay=self.overlay) as workspace:
            meter = Meter(assignment.model, assignment.account, assignment.limits)
            conversation = Conversation(meter, self.render("system_prompt", *shown), TOOLS, assignment.checkpoint)
            try:
                self._work(self.render("prompt", *shown), conversation, Toolbox(workspace, self.output_bytes), meter)
                stopped_by = conversation.cut_by
            except TrialLimitReached as reached:
                stopped_by = reached.limit
            patch = workspace.diff()
        return Submission(
            patch=patch,
            transcript=tuple(conversation.steps),
            stopped_by=stopped_by,
            harness_version=self.version,
            prompt_digest=self.prompt_digest([(tool.description, tool.parameters_json_schema) for tool in TOOLS]),
        )

    def _work(self, prompt: str, conversation: "Conversation", toolbox: "Toolbox", meter: "Meter") -> None:
        """After a resume the noted replies come first, and running their tool calls again rebuilds the workspace."""
        from pydantic_ai import ToolReturnPart

        response, nudges = conversation.say(prompt), 0
        while response.tool_calls or ((conversation.cut_by or not response.text) and nudges < NUDGES):
            if not response.tool_calls:
                response, nudges = conversation.say(NUDGE), nudges + 1
                continue
            results = []
            for call in response.tool_calls:
                started_at, since = datetime.now(UTC), time.monotonic()
                text = toolbox.use(call, min(self.command_seconds, meter.seconds_left()))
                results.append(ToolReturnPart(call.tool_name, text, call.tool_call_id))
                seconds = time.monotonic() - since
                conversation.steps.append(
                    Step(role="tool", text=text, name=call.tool_name, started_at=started_at, seconds=seconds)
                )
            response, nudges = conversation.send(results), 0
