"""What a check finds: verdicts, their causes, and what is kept of them in a record."""
