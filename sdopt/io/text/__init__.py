"""How people write numbers, missing values and the names of columns."""
