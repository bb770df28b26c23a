CREATE TABLE members (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  city TEXT NOT NULL
);
CREATE TABLE books (
  id INTEGER PRIMARY KEY,
  title TEXT NOT NULL,
  genre TEXT NOT NULL,
  pages INTEGER NOT NULL
);
CREATE TABLE loans (
  id INTEGER PRIMARY KEY,
  member_id INTEGER NOT NULL REFERENCES members (id),
  book_id INTEGER NOT NULL REFERENCES books (id),
  status TEXT NOT NULL,
  fine REAL NOT NULL
);

INSERT INTO members VALUES
  (1, 'Ada', 'Leeds'), (2, 'Bruno', 'York'), (3, 'Chen', 'Leeds'),
  (4, 'Dara', 'Hull'), (5, 'Emil', 'Leeds'), (6, 'Farah', 'York');
INSERT INTO books VALUES
  (1, 'The Salt Road', 'history', 412), (2, 'Night Ferry', 'crime', 288),
  (3, 'Small Gardens', 'nature', 150), (4, 'A Cold Ledger', 'crime', 356),
  (5, 'Rivers of the North', 'nature', 300), (6, 'The Last Guild', 'history', 520),
  (7, 'Borrowed Keys', 'crime', 240);
INSERT INTO loans VALUES
  (1, 1, 1, 'returned', 0), (2, 1, 2, 'overdue', 2.5), (3, 2, 2, 'returned', 1),
  (4, 2, 4, 'overdue', 4), (5, 3, 3, 'open', 0), (6, 3, 6, 'overdue', 1.5),
  (7, 4, 1, 'open', 0), (8, 1, 5, 'returned', 0.5), (9, 4, 3, 'overdue', 3);
