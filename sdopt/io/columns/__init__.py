"""From cells to meaning: the roles of the columns, and their features, labels and answers."""
