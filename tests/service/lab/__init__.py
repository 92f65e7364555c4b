"""The lab. This is a package so that its modules share one server and one browser."""
