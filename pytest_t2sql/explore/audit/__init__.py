"""Judge a suite itself, with no app: its flaws, and the wrong queries that it would accept."""
