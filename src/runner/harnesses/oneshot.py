"""One call: the statement and the likeliest files go in, and edits come out."""

from typing import ClassVar

from runner.harnesses.base import Assignment, Submission
from runner.harnesses.prompting import BuiltinHarness
from runner.settings import setting


class OneShot(BuiltinHarness):
    """Asks for the whole change in one reply, without tools."""

    context_tokens: int = setting(60_000, "About how many tokens of the repository's files the prompt shows.", ge=100)

    name: ClassVar[str] = "oneshot"
    default_templates = {"system_prompt": "oneshot_system.md", "prompt": "oneshot.md"}

    def attempt(self, assignment: Assignment) -> Submission:
        from runner.harnesses.edits import EditError, patch_from
        from runner.harnesses.retrieval import relevant_files
        from runner.providers.client import Conversation
        from runner.providers.metering import MeteredClient

        snapshot, statement = assignment.snapshot, assignment.statement
        found = relevant_files(snapshot, statement, self.context_tokens)
        files = {path: text for path, text in found.items() if path not in self.overlay}
        instructions = self.instructions_text(snapshot)
        system = self.render("system_prompt", statement, instructions, files)
        client = MeteredClient(assignment.model, assignment.account, assignment.limits)
        conversation = Conversation(client, system, checkpoint=assignment.checkpoint)
        reply = conversation.say(self.render("prompt", statement, instructions, files)).text or ""
        try:
            patch, rejection = patch_from(reply, snapshot), None
        except EditError as error:
            patch, rejection = b"", str(error)
        return Submission(
            patch=patch,
            transcript=tuple(conversation.steps),
            rejection=rejection,
            stopped_by=conversation.cut_by,
            harness_version=self.version,
            prompt_digest=self.prompt_digest(self.context_tokens),
        )
