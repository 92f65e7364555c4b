"""Final scores: normalization, blending, rescoring and function_score."""
