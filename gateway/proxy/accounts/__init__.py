"""What each request spent and what is told of it: quotas, metrics and the log."""
