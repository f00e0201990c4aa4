# Prices come from the genai-prices package. To replace some, write your own conf/pricing/<name>.yaml:
#
#   reviewer_hourly_usd: 120
#   models:
#     anthropic/claude-sonnet-5-6: {input: 1.6, output: 8, cache_read: 0.08, cache_write: 2}
models: {}
