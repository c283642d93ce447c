"""Tables of text: their cells, numbers and columns. They know no config and no study."""
