id: ollama/gpt-oss:20b
