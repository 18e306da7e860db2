"""The values that every other package exchanges. Nothing here reads or writes a file."""
