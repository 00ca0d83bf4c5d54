"""The sealed commands between a laptop and a board, and the board's side of them."""
