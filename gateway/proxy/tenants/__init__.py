"""Who is calling, and what the config grants them."""
