"""The built-in agent: the model runs commands and edits files until it stops or reaches a limit."""

from typing import ClassVar

from runner.harnesses.base import Assignment, Submission
from runner.harnesses.prompting import BuiltinHarness
from runner.settings import setting


class Agent(BuiltinHarness):
    """A tool loop with a shell and an edit tool."""

    command_seconds: float = setting(300, "Time for one of the agent's commands.", gt=0)
    output_bytes: int = setting(16_000, "How much of a command's output the model sees: its start and end.", ge=200)

    name: ClassVar[str] = "agent"
    default_templates = {"system_prompt": "agent_system.md", "prompt": "agent.md"}

    def attempt(self, assignment: Assignment) -> Submission:
        from runner.harnesses.tool_loop import TOOLS, ToolLoop
        from runner.providers.client import Conversation
        from runner.providers.metering import MeteredClient

        instructions = self.instructions_text(assignment.snapshot)
        system = self.render("system_prompt", assignment.statement, instructions)
        with assignment.workspaces.open(overlay=self.overlay) as workspace:
            client = MeteredClient(assignment.model, assignment.account, assignment.limits)
            conversation = Conversation(client, system, TOOLS, assignment.checkpoint)
            loop = ToolLoop(conversation, workspace, self.command_seconds, self.output_bytes)
            stopped_by = loop.run(self.render("prompt", assignment.statement, instructions))
            patch = workspace.diff()
        return Submission(
            patch=patch,
            transcript=tuple(conversation.steps),
            stopped_by=stopped_by,
            harness_version=self.version,
            prompt_digest=self.prompt_digest([(tool.description, tool.parameters_json_schema) for tool in TOOLS]),
        )
