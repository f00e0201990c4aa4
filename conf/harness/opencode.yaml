_target_: runner.harnesses.command.Command
program: opencode
version: "1.19.5"
litter: [.opencode/]
node: 0
# Its search tools need ripgrep, which it would otherwise try to download from inside the sandbox.
install: |
  if ! command -v rg; then
    (VERSION=1.18.0; npm_install @vscode/ripgrep; ln -s "$PWD"/node_modules/@vscode/ripgrep-linux-*/bin/rg bin/rg)
  fi
  npm_install opencode-ai
run: |
  case $RUNNER_API in
    chat) provider=gateway client=openai-compatible path=v1 ;;
    responses) provider=openai client=openai path=v1 ;;
    messages) provider=anthropic client=anthropic path=v1 ;;
    gemini) provider=google client=google path=v1beta ;;
  esac
  export OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_DEFAULT_PLUGINS=1
  export OPENCODE_DISABLE_LSP_DOWNLOAD=1 npm_config_offline=true PATH="$PATH:$RUNNER_PROGRAM/bin"
  export OPENCODE_CONFIG_CONTENT="$(cat <<END
  {"share": "disabled", "snapshot": false, "small_model": "$provider/$RUNNER_MODEL", "enabled_providers": ["$provider"],
   "agent": {"title": {"disable": true}},
   "permission": {"*": "allow", "webfetch": "deny", "websearch": "deny", "question": "deny"},
   "provider": {"$provider": {"npm": "@ai-sdk/$client", "models": {"$RUNNER_MODEL": {}},
                              "options": {"baseURL": "$RUNNER_GATEWAY/$path", "apiKey": "$OPENAI_API_KEY"}}}}
  END
  )"
  "$RUNNER_PROGRAM/node_modules/.bin/opencode" run -m "$provider/$RUNNER_MODEL" "$@" <"$RUNNER_PROMPT_FILE"
