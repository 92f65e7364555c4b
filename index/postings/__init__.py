"""The inverted and forward indexes of a segment."""
