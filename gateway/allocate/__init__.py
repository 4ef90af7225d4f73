"""The pure core: it decides what stays, and knows no API or socket."""
