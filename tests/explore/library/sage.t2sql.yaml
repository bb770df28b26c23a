# The same, with a generator.
extends: library.t2sql.yaml
generator:
  model: smollm3-3b
  embedding_model: minilm
  base_url: ${MODEL_URL}
  concurrency: 1
