"""Results for people to read: in the terminal, as HTML, and as Markdown or CSV."""
