"""Task in, attempt out."""
