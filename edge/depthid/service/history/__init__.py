"""The board's history of visits, and the review of unnamed ones."""
