_target_: runner.harnesses.agent.Agent
