"""A package, so that the browser and the daemon which these tests share end with them."""
