_target_: runner.harnesses.command.Command
program: opencode
version: "1.19.5"
litter: [.opencode/]
node: 0
install: npm_install opencode-ai
run: |
  case $RUNNER_API in
    chat) client=openai-compatible path=v1 ;;
    responses) client=openai path=v1 ;;
    messages) client=anthropic path=v1 ;;
    gemini) client=google path=v1beta ;;
  esac
  export OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_DEFAULT_PLUGINS=1 OPENCODE_DISABLE_LSP_DOWNLOAD=1
  export npm_config_offline=true OPENCODE_CONFIG_CONTENT="$(cat <<END
  {"share": "disabled", "snapshot": false, "small_model": "gateway/$RUNNER_MODEL", "enabled_providers": ["gateway"],
   "agent": {"title": {"disable": true}},
   "permission": {"*": "allow", "webfetch": "deny", "websearch": "deny", "question": "deny"},
   "provider": {"gateway": {"npm": "@ai-sdk/$client", "models": {"$RUNNER_MODEL": {}},
                            "options": {"baseURL": "$RUNNER_GATEWAY/$path", "apiKey": "$OPENAI_API_KEY"}}}}
  END
  )"
  "$RUNNER_PROGRAM/node_modules/.bin/opencode" run -m "gateway/$RUNNER_MODEL" "$@" <"$RUNNER_PROMPT_FILE"
