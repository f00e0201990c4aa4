import random
import signal

from support.campaign import Campaign


def test_a_run_that_is_stopped_at_random_moments_loses_and_doubles_nothing(bwrap, tmp_path):
    campaign, chance = Campaign(tmp_path, "sandbox=bwrap"), random.Random(1)
    for stop in [signal.SIGKILL, signal.SIGINT] * 2:
        campaign.stop_after(chance.uniform(1, 4), stop)
    assert campaign.interruptions
    campaign.finish()
