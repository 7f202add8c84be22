"""The checks behind tests/lint. A rule takes a Project and files, and yields one sentence for each fault."""
