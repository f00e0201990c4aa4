"""The keys under `limits` and `workers`."""

from runner.settings import Settings, setting


class Limits(Settings):
    """Caps on money, time and resources."""

    test_seconds: float = setting(600, "Time for one run of the tests.", gt=0)
    build_seconds: float = setting(1800, "Time to build an environment or install an agent program.", gt=0)
    trial_seconds: float = setting(1800, "Time for one attempt; what the agent left is graded.", gt=0)
    trial_usd: float = setting(5, "Spend on one trial.", gt=0)
    run_usd: float = setting(50, "Spend on a whole run or sweep, across resumes.", gt=0)
    trial_tokens: int = setting(5_000_000, "Tokens in and out for one trial; also bounds unpriced models.", gt=0)
    run_tokens: int = setting(200_000_000, "Tokens in and out for a whole run or sweep.", gt=0)
    output_tokens: int = setting(16_000, "Tokens in one reply.", gt=0)
    steps: int = setting(100, "Model calls in one trial.", gt=0)
    stall_seconds: float = setting(600, "Silence from a provider after which a call is tried again.", gt=0)
    reply_mb: float = setting(64, "Size of one request to a provider, or of its reply.", gt=0)
    memory_mb: int = setting(8192, "Memory of one sandbox.", ge=16)
    disk_mb: int = setting(4096, "Files written in one sandbox, which are held in memory.", ge=1)
    processes: int = setting(2048, "Processes and threads in one sandbox.", ge=8)
    output_mb: float = setting(64, "Output of one command.", gt=0)
    patch_mb: float = setting(16, "Size of one patch.", gt=0)
    report_mb: float = setting(256, "Size of the test reports of one run of the tests.", gt=0)


class Workers(Settings):
    """How many jobs of each kind run at once."""

    generate: int | None = setting(None, "Attempts at once. Unset: sized from the cores and free memory.", ge=1)
    verify: int | None = setting(None, "Test runs at once. Unset: one a core, if there is memory for it.", ge=1)
