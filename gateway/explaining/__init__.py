"""Explains a trial to a person. The page and `gateway explain` both draw it, and no proxied request runs it."""
