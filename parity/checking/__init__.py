"""Walking a case down the chain: drawing inputs, comparing, shrinking and blaming."""
