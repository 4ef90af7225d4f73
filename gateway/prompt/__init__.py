"""What a request is made of, whatever its API. Each part knows its price and its smaller forms."""
