id: anthropic/claude-sonnet-5-6
