"""People's judgement of passing patches: the queue, the page, and imports."""
