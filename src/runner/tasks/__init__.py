"""Where tasks come from, and how they are validated, audited and exported."""
