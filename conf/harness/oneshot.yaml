_target_: runner.harnesses.oneshot.OneShot
