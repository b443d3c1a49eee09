"""The search box: an index of names, a sentence parser, and the suggestions that combine them."""
