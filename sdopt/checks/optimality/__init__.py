"""The Karush-Kuhn-Tucker conditions of any convex problem, at the point of a result."""
