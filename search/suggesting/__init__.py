"""The term, phrase and completion suggesters."""
