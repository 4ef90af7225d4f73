"""Choosing by how well a text matches the question: sentences of hits, and older exchanges."""
