# An assistant that is a prompt and a model. The same model writes and checks the variants.
# Its texts are in library.t2sql.lock and its answers in answers/, so a run needs no server.
# To test a model of your own, set LIBRARY_MODEL_URL and LIBRARY_MODEL.
database: library.sql

app:
  model: ${LIBRARY_MODEL:-smollm3-3b}
  base_url: ${LIBRARY_MODEL_URL:-http://127.0.0.1:11500/v1}
  prompt: prompt.jinja

generator:
  model: ${LIBRARY_MODEL:-smollm3-3b}
  base_url: ${LIBRARY_MODEL_URL:-http://127.0.0.1:11500/v1}
  concurrency: 1

variants:
  tqa:
  jqe:
  sage:
    scopes: [query]

# A model on a laptop answers slowly, and one question at a time.
concurrency: 1
limits:
  app_seconds: 600

cache:
  dir: answers
  max_age_days: 36500

thresholds:
  ex: 0.5

cases:
  - id: overdue-loans
    question: How many loans have the status 'overdue'?
    sql: SELECT count(*) FROM loans WHERE status = 'overdue'
  - id: long-books
    question: What are the titles of the books with more than 300 pages?
    sql: SELECT title FROM books WHERE pages > 300
