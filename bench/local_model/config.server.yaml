# With `--env server`: the same agent on `llama-server -m MODEL.gguf --jinja --host 127.0.0.1 --port 8090`.
model:
  endpoint: ${LLAMA_SERVER:-http://127.0.0.1:8090/v1}
