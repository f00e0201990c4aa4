id: ollama/qwen3-coder
