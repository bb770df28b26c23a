# The same, with a generator and a second round.
extends: library.t2sql.yaml
explore:
  rounds: 2
generator:
  model: smollm3-3b
  embedding_model: minilm
  base_url: ${MODEL_URL}
  concurrency: 1
