_target_: runner.harnesses.command.Command
program: mini-swe-agent
version: "2.4.6"
apis: [chat, messages, gemini]
python: ">=3.10"
install: pip_install mini-swe-agent
run: |
  case $RUNNER_API in
    chat) model="openai/$RUNNER_MODEL" ;;
    messages) model="anthropic/$RUNNER_MODEL" ;;
    gemini) model="gemini/$RUNNER_MODEL" ;;
  esac
  export MSWEA_CONFIGURED=true MSWEA_COST_TRACKING=ignore_errors
  export LITELLM_LOCAL_MODEL_COST_MAP=True GEMINI_API_BASE="$RUNNER_GATEWAY/v1beta"
  "$RUNNER_PROGRAM/bin/python" -I "$RUNNER_PROGRAM/bin/mini" -m "$model" -y --exit-immediately --cost-limit 0 \
    -t "$(cat "$RUNNER_PROMPT_FILE"; [ ! -f AGENTS.md ] || cat AGENTS.md)" "$@"
