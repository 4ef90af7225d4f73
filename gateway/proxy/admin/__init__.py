"""The admin port: metrics, health and the explain page."""
