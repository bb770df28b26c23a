"""Text that the suite tests share."""

DATABASE = "database: shop.sql\n"
CASE = "cases:\n- {id: one, question: How many, sql: SELECT 1, tags: [v1.2]}\n"
BASE = DATABASE + CASE
"""Three lines, so that what a test adds starts on line 4."""
