"""The engines that alphafuse is timed against, each set up as its documentation advises."""
