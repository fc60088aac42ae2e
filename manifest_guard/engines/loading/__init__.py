"""What each engine loads."""
