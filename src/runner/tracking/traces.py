"""A trial as an MLflow trace: the task in, the verdict and diff out, and the transcript between."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from mlflow.entities import AssessmentSource, Feedback, Span, Trace, TraceData, TraceInfo, TraceLocation, TraceState

from runner.records import Call, Review, Step, Task, Trial, TrialKey, Usage
from runner.storage.runs import RunFolder

# The whole of anything longer is in the run's archive.
DIFF_CHARACTERS = 100_000
TEXT_CHARACTERS = 20_000
PREVIEW_CHARACTERS = 200
FAILING_TESTS = 20


@dataclass(frozen=True)
class _Part:
    """A span, before it has ids."""

    name: str
    kind: str
    start: float
    seconds: float
    attributes: dict[str, Any] = field(default_factory=dict)


class TraceMaker:
    """Ids follow from the run and the trial, so that logging a trial twice gives one trace."""

    def __init__(self, folder: RunFolder, tasks: Iterable[Task], experiment_id: str, run_id: str) -> None:
        self._folder, self._experiment_id, self._run_id = folder, experiment_id, run_id
        self._tasks = {task.id: task for task in tasks}

    def trace(self, trial: Trial, calls: Sequence[Call]) -> Trace:
        task, start = self._tasks[trial.task], trial.started_at.timestamp()
        parts = list(_attempt(trial, self._steps(trial), calls))
        graded_at = max([start + trial.attempt_seconds, *(part.start + part.seconds for part in parts)])
        parts.append(_Part("grade", "EVALUATOR", graded_at, trial.grading_seconds, _grading(trial)))
        # MLflow pairs the trials of two runs by these inputs, so they must say nothing of the model.
        inputs = _prose(f"Task {task.id}, repeat {trial.repeat}\n\n{task.statement}")
        spend = _spend(trial.usage, trial.cost_usd, calls)
        attributes = {"mlflow.spanInputs": inputs, "mlflow.spanOutputs": self._result(trial), **spend}
        root = _Part(
            f"{task.id} #{trial.repeat}", "AGENT", start, graded_at + trial.grading_seconds - start, attributes
        )
        identity = self._id(trial.key)
        spans = [_span(identity, number, part, trial.outcome == "error") for number, part in enumerate([root, *parts])]
        size = sum(len(value) for span in spans for value in span["attributes"].values())
        title = task.title or task.statement.strip().partition("\n")[0]
        labels = {"task": task.id, "repeat": trial.repeat, "area": task.area, "size": task.size, "kind": task.kind}
        info = TraceInfo(
            trace_id=f"tr-{identity}",
            trace_location=TraceLocation.from_experiment_id(self._experiment_id),
            request_time=int(start * 1000),
            execution_duration=int(root.seconds * 1000),
            state=TraceState.ERROR if trial.outcome == "error" else TraceState.OK,
            request_preview=f"{title[:PREVIEW_CHARACTERS]} ({root.name})",
            response_preview=_headline(trial),
            trace_metadata={
                "mlflow.sourceRun": self._run_id,
                "mlflow.trace_schema.version": "3",
                "mlflow.trace.sizeBytes": str(size),
                "mlflow.traceInputs": json.dumps({"task": task.id, "repeat": trial.repeat, "digest": task.digest}),
            },
            tags={"mlflow.traceName": root.name[:250], **{key: str(value) for key, value in labels.items() if value}},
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
            rationale=_prose(review.comment) if review.comment else None,
            metadata={key: str(value) for key, value in details.items()},
            create_time_ms=int(review.reviewed_at.timestamp() * 1000),
        )

    def _verdicts(self, trial: Trial) -> list[Any]:
        """An error is unscored, so it must not count in MLflow's pass rate."""
        values: dict[str, Any] = {} if trial.outcome == "error" else {"passed": trial.outcome == "pass"}
        values["outcome"] = _outcome(trial)
        source = AssessmentSource("CODE", "ownbench")
        return [self._feedback(trial.key, name=name, value=value, source=source) for name, value in values.items()]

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
            sections.append(_prose(trial.detail))
        if trial.failing_tests:
            sections += ["Failing tests:", _fenced("\n".join(trial.failing_tests[:FAILING_TESTS]))]
        if trial.diff and (path := self._folder.path / trial.diff).exists():
            sections.append(_fenced(path.read_bytes().decode(errors="replace"), "diff", DIFF_CHARACTERS))
        return "\n\n".join(sections)


def _attempt(trial: Trial, steps: Sequence[Step], calls: Sequence[Call]) -> Iterator[_Part]:
    """The transcript in order. A call that no step tells of, as with an outside agent, is a span of its own."""
    untold: dict[datetime | None, Call] = {call.started_at: call for call in calls}
    clock = trial.started_at.timestamp()
    for step in steps:
        # MLflow orders spans by their start.
        clock = max(clock + 0.001, step.started_at.timestamp() if step.started_at else 0)
        side = "mlflow.spanInputs" if step.role in ("system", "user") else "mlflow.spanOutputs"
        attributes = {side: _fenced(step.text) if step.role in ("tool", "log") else _prose(step.text)}
        if step.role == "assistant" and step.started_at in untold:
            attributes |= _call(trial, untold.pop(step.started_at))
        kind = {"assistant": "LLM", "tool": "TOOL"}.get(step.role, "CHAIN")
        yield _Part(step.name or step.role, kind, clock, step.seconds, attributes)
    for call in untold.values():
        start = max(call.started_at, trial.started_at).timestamp()
        yield _Part(call.served_model or call.model, "LLM", start, call.seconds, _call(trial, call))


def _call(trial: Trial, call: Call) -> dict[str, Any]:
    """Where the trial's cost is unknown MLflow gets neither prices nor models, from which it would make one up."""
    if trial.cost_usd is None or call.cost_usd is None:
        return _spend(call.usage, None, [call])
    return {"mlflow.llm.model": call.served_model or call.model, **_spend(call.usage, call.cost_usd, [call])}


def _spend(usage: Usage, cost_usd: float | None, calls: Sequence[Call]) -> dict[str, Any]:
    tokens = {
        "input_tokens": usage.total - usage.output,
        "output_tokens": usage.output,
        "total_tokens": usage.total,
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation_input_tokens": usage.cache_write,
    }
    attributes: dict[str, Any] = {"mlflow.chat.tokenUsage": tokens} if usage.total else {}
    if cost_usd is None:
        return attributes
    output = min(cost_usd, sum(call.usage.output * call.prices.get("output", 0) for call in calls) / 1e6)
    return attributes | {
        "mlflow.llm.cost": {"input_cost": cost_usd - output, "output_cost": output, "total_cost": cost_usd}
    }


def _grading(trial: Trial) -> dict[str, Any]:
    facts = trial.model_dump(
        mode="json", exclude={"format", "entry", "log", "detail", "usage", "failing_tests"}, exclude_none=True
    )
    return {"mlflow.spanOutputs": _fenced(trial.log) if trial.log else _outcome(trial), **facts}


def _outcome(trial: Trial) -> str:
    return f"{trial.outcome}: {trial.reason}" if trial.reason else trial.outcome


def _headline(trial: Trial) -> str:
    lines = f", {trial.changed_lines} line{'s' * (trial.changed_lines > 1)} changed" if trial.changed_lines else ""
    return _outcome(trial).replace("_", " ")[:PREVIEW_CHARACTERS] + lines


def _fenced(text: str, language: str = "text", limit: int = TEXT_CHARACTERS) -> str:
    """MLflow shows strings as Markdown. In a fence longer than any inside it, text stays text."""
    if len(text) > limit:
        text = f"{text[: limit // 2]}\n[{len(text) - limit:,} characters left out]\n{text[-limit // 2 :]}"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.removesuffix(chr(10))}\n{fence}"


def _prose(text: str) -> str:
    """MLflow does not wrap fenced lines, so long ones are broken at a space."""
    return re.sub(r"(?=.{101})(.{40,100}) ", "\\1\n", _fenced(text))


def _span(trace: str, number: int, part: _Part, failed: bool) -> dict[str, Any]:
    attributes = {"mlflow.traceRequestId": f"tr-{trace}", "mlflow.spanType": part.kind, **part.attributes}
    return {
        "trace_id": f"tr-{trace}",
        "span_id": f"{trace[:8]}{number + 1:08x}",
        "parent_span_id": f"{trace[:8]}{1:08x}" if number else None,
        "name": part.name[:250],
        "start_time_unix_nano": int(part.start * 1e9),
        "end_time_unix_nano": int((part.start + part.seconds) * 1e9),
        "status": {"code": "STATUS_CODE_ERROR" if failed and not number else "STATUS_CODE_OK"},
        "attributes": {key: json.dumps(value, ensure_ascii=False) for key, value in attributes.items()},
    }
