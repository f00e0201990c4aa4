_target_: runner.harnesses.command.Command
program: codex
version: "0.177.4"
apis: [responses]
node: 0
install: |
  npm_install @openai/codex
  ln -s "$(find "$OWNBENCH_ENV/node_modules" -type f -name codex -perm -100 | head -n 1)" bin/codex
run: |
  "$RUNNER_PROGRAM/bin/codex" exec --dangerously-bypass-approvals-and-sandbox --skip-git-repo-check -m "$RUNNER_MODEL" \
    -c model_provider=gateway -c web_search=disabled -c analytics.enabled=false -c allow_login_shell=false \
    -c "model_providers.gateway={name='gateway',base_url='$OPENAI_BASE_URL',env_key='OPENAI_API_KEY',wire_api='responses'}" \
    "$@" - <"$RUNNER_PROMPT_FILE"
