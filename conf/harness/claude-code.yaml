_target_: runner.harnesses.command.Command
program: claude-code
version: "2.1.358"
apis: [messages]
instructions_name: CLAUDE.md
litter: [.claude/]
node: 0
install: npm_install @anthropic-ai/claude-code
run: |
  export IS_SANDBOX=1 CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 CLAUDE_CODE_MAX_OUTPUT_TOKENS="$RUNNER_OUTPUT_TOKENS"
  for role in DEFAULT_OPUS DEFAULT_SONNET DEFAULT_HAIKU DEFAULT_FABLE SMALL_FAST; do
    export "ANTHROPIC_$role""_MODEL=$RUNNER_MODEL"
  done
  "$RUNNER_PROGRAM/node_modules/.bin/claude" -p --model "$RUNNER_MODEL" --dangerously-skip-permissions \
    --disallowedTools=WebSearch,WebFetch "$@" <"$RUNNER_PROMPT_FILE"
