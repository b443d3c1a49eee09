"""A conditional logit of clicks on lists, pooled over all visitors. It needs no item index."""
