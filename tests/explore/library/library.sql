-- A made-up lending library, small enough for a slow model.
CREATE TABLE books (
  book_id INTEGER PRIMARY KEY,
  title TEXT NOT NULL,
  genre TEXT,
  pages INTEGER
);
CREATE TABLE loans (
  loan_id INTEGER PRIMARY KEY,
  book_id INTEGER REFERENCES books (book_id),
  status TEXT,
  fine REAL
);

INSERT INTO books VALUES
  (1, 'Salt Roads', 'travel', 310),
  (2, 'The Ninth Key', 'crime', 420),
  (3, 'Low Tide', 'crime', 300),
  (4, 'Small Hours', 'poetry', 90),
  (5, 'Northbound', 'travel', 255),
  (6, 'Cold Harbour', 'crime', 512);
INSERT INTO loans VALUES
  (1, 1, 'late', 2.5),
  (2, 2, 'back', 1.0),
  (3, 2, 'out', 0),
  (4, 3, 'late', 4.0),
  (5, 4, 'back', 0),
  (6, 5, 'late', 0.5),
  (7, 1, 'back', 3.0),
  (8, 6, 'back', 0);
