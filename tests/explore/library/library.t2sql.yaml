# The suite behind the figures in docs/exploring.md.
database: library.sql
app:
  model: smollm3-3b
  base_url: ${MODEL_URL}
  prompt: prompt.jinja
concurrency: 1
limits:
  app_seconds: 600
variants: []
thresholds:
  ex: 0.5
explore:
  rounds: 1
  confirmations: 1
cases:
  - id: late
    question: How many loans have the status 'late'?
    sql: SELECT count(*) FROM loans WHERE status = 'late'
  - id: long
    question: List the titles of books with at least 300 pages.
    sql: SELECT title FROM books WHERE pages >= 300
  - id: fines
    question: What is the total fine on loans of books whose genre is 'crime'?
    sql: SELECT sum(fine) FROM loans JOIN books USING (book_id) WHERE genre = 'crime'
  - id: genres
    question: Show each genre and its number of books.
    sql: SELECT genre, count(*) FROM books GROUP BY genre
  - id: longest
    question: What is the title of the book with the most pages?
    sql: SELECT title FROM books ORDER BY pages DESC LIMIT 1
