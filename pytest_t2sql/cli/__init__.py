"""The `t2sql` command: what needs no test run."""
