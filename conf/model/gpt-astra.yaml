id: openai/gpt-6.3-astra
