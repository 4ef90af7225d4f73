"""What all APIs share. A new one subclasses `api.Api` and `reader.Reader`."""
