"""Model observers, the cases that they and people read, and the statistics of both."""
