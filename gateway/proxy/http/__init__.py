"""HTTP as the client speaks it: routes, headers, bodies and their limits."""
