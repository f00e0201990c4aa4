"""Makes a task set: its source finds candidates, the validator proves them, and the curator finishes them."""

from collections.abc import Sequence
from functools import partial

from runner.config.root import Config
from runner.config.schema.model import ModelSettings
from runner.environments.factory import EnvironmentFactory
from runner.errors import SetupError
from runner.executors.base import Pool
from runner.grading.spec import GradingSpec
from runner.log import phase
from runner.pipeline import jobs
from runner.records import TaskSet
from runner.reporting.terminal.progress import notice, progress
from runner.storage.journal import Journal
from runner.tasks.curation import CurationContext, Curator
from runner.tasks.sources.context import SourceContext
from runner.tasks.sources.origins import Origin
from runner.tasks.statements.rewriting import AskModel
from runner.tasks.validation.validator import Validator


def make_task_set(
    config: Config, origin: Origin, environments: EnvironmentFactory, pool: Pool, try_again: bool
) -> TaskSet:
    home, store = environments.home, environments.store
    with phase("Finding candidates"):
        found = config.tasks.collect(
            SourceContext(origin, home, store, environments.toolchains, config.environment, config.only)
        )
    with phase("Validation"):
        validator = Validator(environments, pool, config.gates, progress, try_again)
        validated, dropped = validator.validate(found.candidates)

    recent_changes = found.recent_changes
    if recent_changes is None:
        recent_changes = [one.validation.files.source_files for one in validated]
    context = CurationContext(
        origin=origin,
        store=store,
        home=home,
        head=found.head,
        recent_changes=recent_changes,
        notice=notice,
        fails=partial(_test_trees, environments, pool),
        ask=_statement_rewriter(config),
        partial=bool(config.only),
    )
    with phase("Statements, audit and labels"):
        task_set = Curator(config.tasks, context).curate(validated, [*dropped, *found.dropped], found.scanned)
    return task_set.model_copy(update={"made_with": config.task_settings()})


def _test_trees(environments: EnvironmentFactory, pool: Pool, trees: Sequence[tuple[GradingSpec, str]]) -> list[bool]:
    futures = [pool.submit("verify", jobs.tests_fail, environments, spec, tree) for spec, tree in trees]
    with progress("Measuring sharpness", len(futures)) as advance:
        for future in futures:
            future.add_done_callback(lambda _: advance())
        return [future.result() for future in futures]


def _statement_rewriter(config: Config) -> AskModel | None:
    model_id = config.tasks.rewrite_model
    if not model_id:
        return None
    from runner.providers import client, preflight
    from runner.providers.accounting.ledger import Ledger, TrialLimitReached

    model = config.model if config.model.id == model_id else ModelSettings(id=model_id)
    if not model.needs_provider:
        raise SetupError(f"tasks.rewrite_model={model.id} is no `provider/id`.")
    preflight.check(model, config.pricing, config.limits, need_key=True)
    ledger = Ledger(config.limits)
    journal = Journal(config.open_home().folder("task-sets") / "rewriting.jsonl")

    def ask(system: str, prompt: str) -> str:
        account = ledger.account(("statement", 0), journal.append, model, config.pricing)
        try:
            return client.complete(model, account, config.limits, system, prompt)
        except TrialLimitReached as reached:
            raise SetupError(f"limits.{reached.limit} is too small to rewrite a statement.") from None
        finally:
            account.close()

    return ask
