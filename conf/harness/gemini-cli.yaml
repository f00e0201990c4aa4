_target_: runner.harnesses.command.Command
program: gemini-cli
version: "0.72.0"
apis: [gemini]
instructions_name: GEMINI.md
litter: [.gemini/]
node: 20
install: npm_install @google/gemini-cli
run: |
  mkdir -p "$HOME/.gemini"
  cat >"$HOME/.gemini/settings.json" <<END
  {"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false},
   "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
   "tools": {"exclude": ["google_web_search", "web_fetch"]},
   "modelConfigs": {"customOverrides": [
     {"match": {"overrideScope": "core"}, "modelConfig": {"model": "$RUNNER_MODEL"}},
     {"match": {"overrideScope": "codebase_investigator"}, "modelConfig": {"model": "$RUNNER_MODEL"}}]}}
  END
  GEMINI_CLI_TRUST_WORKSPACE=true GEMINI_CLI_NO_RELAUNCH=true "$RUNNER_PROGRAM/bin/node" \
    "$RUNNER_PROGRAM/node_modules/.bin/gemini" -m "$RUNNER_MODEL" --yolo "$@" <"$RUNNER_PROMPT_FILE"
