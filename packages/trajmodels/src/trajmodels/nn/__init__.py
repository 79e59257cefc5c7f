"""Network parts for packed batches, in which the tokens of all rows lie end to end."""

from trajmodels.nn.attention import Attention
from trajmodels.nn.layers import Dropout, Encoder, EncoderLayer, feed_forward, sinusoids
from trajmodels.nn.linear import Linear, restored, rounded, rounding, should_round
from trajmodels.nn.losses import bernoulli_js, bernoulli_kl
from trajmodels.nn.packing import Packing, as_floats
from trajmodels.nn.pairing import Pairing

__all__ = [
    "Attention",
    "Dropout",
    "Encoder",
    "EncoderLayer",
    "Linear",
    "Packing",
    "Pairing",
    "as_floats",
    "bernoulli_js",
    "bernoulli_kl",
    "feed_forward",
    "restored",
    "rounded",
    "rounding",
    "should_round",
    "sinusoids",
]
