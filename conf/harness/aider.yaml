_target_: runner.harnesses.command.Command
program: aider
version: "0.86.2"
apis: [chat, messages, gemini]
litter: [.aider*]
python: ">=3.10,<3.13"
install: pip_install aider-chat
run: |
  case $RUNNER_API in
    chat) model="openai/$RUNNER_MODEL" ;;
    messages) model="anthropic/$RUNNER_MODEL" ;;
    gemini) model="gemini/$RUNNER_MODEL" ;;
  esac
  [ ! -f AGENTS.md ] || set -- --read AGENTS.md "$@"
  export LITELLM_LOCAL_MODEL_COST_MAP=True GEMINI_API_BASE="$RUNNER_GATEWAY/v1beta"
  "$RUNNER_PROGRAM/bin/python" -I "$RUNNER_PROGRAM/bin/aider" --model "$model" --weak-model "$model" --editor-model "$model" \
    --yes-always --no-auto-commits --no-dirty-commits --no-gitignore --no-analytics --no-check-update --no-pretty \
    --no-show-model-warnings --no-show-release-notes --no-detect-urls --message-file "$RUNNER_PROMPT_FILE" "$@"
