"""A trial as an MLflow trace: the task in, the verdict and diff out, and the transcript between."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from mlflow.entities import AssessmentSource, Feedback, Span, Trace, TraceData, TraceInfo, TraceLocation, TraceState

from runner.records import Call, Review, Step, Task, Trial, TrialKey, Usage
from runner.storage.runs import RunFolder
from runner.tracking.store import LONGEST_NAME

# The whole of anything longer is in the run's archive.
DIFF_CHARACTERS = 100_000
TEXT_CHARACTERS = 20_000
PREVIEW_CHARACTERS = 200
FAILING_TESTS = 20

SIZE_KEY = "mlflow.trace.sizeBytes"
INPUTS = "mlflow.spanInputs"
OUTPUTS = "mlflow.spanOutputs"
SPAN_TYPES = {"assistant": "LLM", "tool": "TOOL"}
_BACKTICKS = re.compile("`+")
_HEAD_OF_LONG_LINE = re.compile(r"(?=.{101})(.{40,100}) ")


@dataclass(frozen=True)
class _SpanDraft:
    """A span, before it has ids. Times are in seconds."""

    name: str
    kind: str
    start: float
    seconds: float
    attributes: dict[str, Any]
    failed: bool = False


class TraceBuilder:
    """Makes the traces of one run. Ids follow from the run and the trial, so a trial logged twice gives one trace."""

    def __init__(self, folder: RunFolder, tasks: Iterable[Task], experiment_id: str, run_id: str) -> None:
        self._folder = folder
        self._tasks = {task.id: task for task in tasks}
        self._location = TraceLocation.from_experiment_id(experiment_id)
        self._run_id = run_id

    def trace(self, trial: Trial, calls: Sequence[Call]) -> Trace:
        task = self._tasks[trial.task]
        trace_id = self._id(trial.key)
        drafts = self._span_drafts(task, trial, calls)
        root = drafts[0]
        spans = [_span(trace_id, index, draft) for index, draft in enumerate(drafts)]
        size = sum(len(value) for span in spans for value in span["attributes"].values())
        title = task.title or task.statement.strip().partition("\n")[0]
        labels = {"task": task.id, "repeat": trial.repeat, "area": task.area, "size": task.size, "kind": task.kind}
        tags = {key: str(value) for key, value in labels.items() if value}
        info = TraceInfo(
            trace_id=f"tr-{trace_id}",
            trace_location=self._location,
            request_time=int(root.start * 1000),
            execution_duration=int(root.seconds * 1000),
            state=TraceState.ERROR if root.failed else TraceState.OK,
            request_preview=f"{title[:PREVIEW_CHARACTERS]} ({root.name})",
            response_preview=_headline(trial),
            trace_metadata={
                "mlflow.sourceRun": self._run_id,
                "mlflow.trace_schema.version": "3",
                "mlflow.traceInputs": json.dumps({"task": task.id, "repeat": trial.repeat, "digest": task.digest}),
                SIZE_KEY: str(size),
            },
            tags={"mlflow.traceName": root.name[:LONGEST_NAME], **tags},
            assessments=self._verdicts(trial),
        )
        return Trace(info, TraceData([Span.from_dict(span) for span in spans]))

    def review(self, review: Review) -> Feedback:
        details = review.model_dump(include={"minutes", "rounds"}, exclude_none=True)
        return self._feedback(
            review.key,
            name="review",
            value=review.decision,
            source=AssessmentSource("HUMAN", review.reviewer[:200] or "reviewer"),
            rationale=_wrapped(review.comment) if review.comment else None,
            metadata={key: str(value) for key, value in details.items()},
            create_time_ms=int(review.reviewed_at.timestamp() * 1000),
        )

    def _span_drafts(self, task: Task, trial: Trial, calls: Sequence[Call]) -> list[_SpanDraft]:
        """The root, then the attempt's spans, then grading."""
        start = trial.started_at.timestamp()
        attempt = list(_attempt_spans(trial, self._steps(trial), calls))
        graded_at = max([start + trial.attempt_seconds, *(span.start + span.seconds for span in attempt)])
        grading = _SpanDraft("grade", "EVALUATOR", graded_at, trial.grading_seconds, _grading_attributes(trial))
        attributes = {
            # MLflow pairs the trials of two runs by their inputs, so these must say nothing of the model.
            INPUTS: _wrapped(f"Task {task.id}, repeat {trial.repeat}\n\n{task.statement}"),
            OUTPUTS: self._result(trial),
            **_usage_attributes(trial.usage, trial.cost_usd, calls),
        }
        seconds = graded_at + trial.grading_seconds - start
        root = _SpanDraft(f"{task.id} #{trial.repeat}", "AGENT", start, seconds, attributes, trial.outcome == "error")
        return [root, *attempt, grading]

    def _verdicts(self, trial: Trial) -> list[Any]:
        source = AssessmentSource("CODE", "ownbench")
        outcome = self._feedback(trial.key, name="outcome", value=_outcome(trial), source=source)
        if trial.outcome == "error":  # unscored, so it must not count in MLflow's pass rate
            return [outcome]
        return [self._feedback(trial.key, name="passed", value=trial.outcome == "pass", source=source), outcome]

    def _feedback(self, key: TrialKey, **fields: Any) -> Feedback:
        feedback = Feedback(trace_id=f"tr-{self._id(key)}", **fields)
        feedback.assessment_id = f"a-{self._id(key, feedback.name)}"
        return feedback

    def _id(self, *parts: object) -> str:
        return hashlib.sha256(json.dumps([self._run_id, *parts]).encode()).hexdigest()[:32]

    def _steps(self, trial: Trial) -> tuple[Step, ...]:
        try:
            return self._folder.transcript(trial)
        except FileNotFoundError:
            return ()

    def _result(self, trial: Trial) -> str:
        sections = [f"**{_headline(trial)}**"]
        if trial.detail:
            sections.append(_wrapped(trial.detail))
        if trial.failing_tests:
            sections += ["Failing tests:", _fenced("\n".join(trial.failing_tests[:FAILING_TESTS]))]
        if trial.diff and (path := self._folder.path / trial.diff).exists():
            sections.append(_fenced(path.read_bytes().decode(errors="replace"), "diff", DIFF_CHARACTERS))
        return "\n\n".join(sections)


def _attempt_spans(trial: Trial, steps: Sequence[Step], calls: Sequence[Call]) -> Iterator[_SpanDraft]:
    """The transcript in order. A call that matches no step, as with an outside agent, is a span of its own."""
    unmatched: dict[datetime | None, Call] = {call.started_at: call for call in calls}
    start = trial.started_at.timestamp()
    for step in steps:
        start += 0.001  # MLflow orders spans by their start
        if step.started_at:
            start = max(start, step.started_at.timestamp())
        side = INPUTS if step.role in ("system", "user") else OUTPUTS
        attributes = {side: _fenced(step.text) if step.role in ("tool", "log") else _wrapped(step.text)}
        if step.role == "assistant" and step.started_at in unmatched:
            attributes |= _call_attributes(trial, unmatched.pop(step.started_at))
        yield _SpanDraft(step.name or step.role, SPAN_TYPES.get(step.role, "CHAIN"), start, step.seconds, attributes)
    for call in unmatched.values():
        start = max(call.started_at, trial.started_at).timestamp()
        yield _SpanDraft(call.served_model or call.model, "LLM", start, call.seconds, _call_attributes(trial, call))


def _call_attributes(trial: Trial, call: Call) -> dict[str, Any]:
    """Where the trial's cost is unknown MLflow gets neither prices nor models, from which it would make one up."""
    if trial.cost_usd is None or call.cost_usd is None:
        return _usage_attributes(call.usage, None, [call])
    return {"mlflow.llm.model": call.served_model or call.model, **_usage_attributes(call.usage, call.cost_usd, [call])}


def _usage_attributes(usage: Usage, cost_usd: float | None, calls: Sequence[Call]) -> dict[str, Any]:
    attributes: dict[str, Any] = {}
    if usage.total:
        attributes["mlflow.chat.tokenUsage"] = {
            "input_tokens": usage.total - usage.output,
            "output_tokens": usage.output,
            "total_tokens": usage.total,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
        }
    if cost_usd is not None:
        output = min(cost_usd, sum(call.usage.output * call.prices.get("output", 0) for call in calls) / 1e6)
        attributes["mlflow.llm.cost"] = {"input_cost": cost_usd - output, "output_cost": output, "total_cost": cost_usd}
    return attributes


def _grading_attributes(trial: Trial) -> dict[str, Any]:
    left_out = {"format", "entry", "log", "detail", "usage", "failing_tests"}
    facts = trial.model_dump(mode="json", exclude=left_out, exclude_none=True)
    return {OUTPUTS: _fenced(trial.log) if trial.log else _outcome(trial), **facts}


def _outcome(trial: Trial) -> str:
    if trial.suspicions:
        return f"{trial.outcome}: suspected"
    return f"{trial.outcome}: {trial.reason}" if trial.reason else trial.outcome


def _headline(trial: Trial) -> str:
    outcome = _outcome(trial).replace("_", " ")[:PREVIEW_CHARACTERS]
    if not trial.changed_lines:
        return outcome
    return f"{outcome}, {trial.changed_lines} {'line' if trial.changed_lines == 1 else 'lines'} changed"


def _fenced(text: str, language: str = "text", limit: int = TEXT_CHARACTERS) -> str:
    """MLflow shows strings as Markdown. In a fence longer than any inside it, text stays text."""
    if len(text) > limit:
        text = f"{text[: limit // 2]}\n[{len(text) - limit:,} characters left out]\n{text[-limit // 2 :]}"
    longest_run = max(map(len, _BACKTICKS.findall(text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return "\n".join([fence + language, text.removesuffix("\n"), fence])


def _wrapped(text: str) -> str:
    """Fenced prose. MLflow does not wrap fenced lines, so long ones are broken at a space."""
    return _HEAD_OF_LONG_LINE.sub("\\1\n", _fenced(text))


def _span(trace_id: str, index: int, draft: _SpanDraft) -> dict[str, Any]:
    """In the form that `Span.from_dict` reads. The first span is the parent of the others."""
    attributes = {"mlflow.traceRequestId": f"tr-{trace_id}", "mlflow.spanType": draft.kind, **draft.attributes}
    return {
        "trace_id": f"tr-{trace_id}",
        "span_id": f"{trace_id[:8]}{index + 1:08x}",
        "parent_span_id": f"{trace_id[:8]}{1:08x}" if index > 0 else None,
        "name": draft.name[:LONGEST_NAME],
        "start_time_unix_nano": int(draft.start * 1e9),
        "end_time_unix_nano": int((draft.start + draft.seconds) * 1e9),
        "status": {"code": "STATUS_CODE_ERROR" if draft.failed else "STATUS_CODE_OK"},
        "attributes": {key: json.dumps(value, ensure_ascii=False) for key, value in attributes.items()},
    }
