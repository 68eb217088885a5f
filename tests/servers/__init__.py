"""Real object stores on loopback, and the tests that need them."""
