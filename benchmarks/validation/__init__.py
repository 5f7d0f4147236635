"""Whether gene relevance finds what it should. docs/validation.md has the tables and their method."""
