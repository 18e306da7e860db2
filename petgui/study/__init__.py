"""The study folder, and each whole workflow as one function."""
