"""The interior-point method applied to any conic programme with symmetric cones."""
