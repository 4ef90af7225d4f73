"""The way to a provider, and the answer's way back."""
