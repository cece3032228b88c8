"""Run records, and the views of them."""
