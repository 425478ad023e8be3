"""Features of items and users that need no events: terms, embeddings and attributes."""
