"""A segment's vectors and their nearest-neighbour indexes."""
