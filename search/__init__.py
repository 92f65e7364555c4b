"""The phases of a search: rewrite, statistics, bind, query and fetch."""
