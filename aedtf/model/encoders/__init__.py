"""Pretrained encoders, whose outputs the default network reads beside its own convolutions."""
