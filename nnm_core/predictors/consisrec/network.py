"""ConsisRec's layers and its training step, as pure functions that JAX compiles."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.typing import ArrayLike

from nnm_core.predictors.consisrec.graph import MOST_RELATIONS, Pools

OPTIMISER = optax.scale_by_adam()
_MASKED = -1e9
_FEW_RATINGS = 100


class Weights(NamedTuple):
    nodes: Array
    relations: Array
    query: Array
    query_bias: Array
    #: One row for a neighbour's embedding, and one for its relation's.
    attention: Array
    #: One layer for each side.
    output: Array
    output_bias: Array


def rounded_up(size: int) -> int:
    """Up by at most an eighth, so that tables of similar sizes share their compiled code."""
    unit = 1 << max(size.bit_length() - 4, 7)
    return -(-size // unit) * unit


def start(n_nodes: int, width: int, mean: float, rng: np.random.Generator) -> Weights:
    """A network that estimates about `mean` for every pair."""
    nodes = rng.normal(0, 0.05, (rounded_up(n_nodes), width))
    nodes[0] = 0
    identity = np.eye(width)
    arrays = (
        nodes,
        rng.normal(0, 0.1, (MOST_RELATIONS, width)),
        np.vstack([identity, identity]) / 2,
        np.zeros(width),
        rng.normal(0, 0.1, (2, width)),
        np.tile(np.vstack([identity, 0 * identity]), (2, 1, 1)),
        np.full((2, 1, width), np.sqrt(mean / width)),
    )
    return Weights(*(jax.device_put(array.astype(np.float32)) for array in arrays))


def sample(odds: Array, filled: ArrayLike, share: float) -> Array:
    """Which places hold the `share` of a pool with the highest odds."""
    odds = jnp.where(filled, odds, _MASKED)
    # Counting is much quicker than XLA's sort for pools this small.
    rank = (odds[..., None, :] > odds[..., None]).sum(-1)
    return (rank < share * jnp.sum(filled, -1, keepdims=True)) & jnp.asarray(filled)


def _forward(weights: Weights, pools: Pools, share: float) -> tuple[Array, Array]:
    """The estimates, and the embeddings of the pairs."""
    own, around = weights.nodes[pools.nodes], weights.nodes[pools.neighbours]
    query = jax.nn.relu(jnp.hstack([own[0], own[1]]) @ weights.query + weights.query_bias)
    closeness = -jnp.square(around - query[:, None]).sum(-1)
    sampled = sample(closeness + pools.gumbel_noise, pools.filled, share)

    of_relations = weights.relations @ weights.attention[1]
    scores = (around * weights.attention[0]).sum(-1) + of_relations[pools.relations]
    # Sampling has no gradient. This term is zero, and lends the query that of the attention.
    scores += closeness - jax.lax.stop_gradient(closeness)
    attention = jax.nn.softmax(jnp.where(sampled, scores, _MASKED)) * sampled
    gathered = (attention[..., None] * around).sum(-2)
    sides = jax.nn.relu(jnp.concatenate([own, gathered], -1) @ weights.output + weights.output_bias)
    return (sides[0] * sides[1]).sum(-1), own


@jax.jit
def estimate(weights: Weights, pools: Pools, share: float) -> Array:
    return _forward(weights, pools, share)[0]


@partial(jax.jit, donate_argnums=(0, 1))
def step(
    weights: Weights,
    state: Any,
    pools: Pools,
    stars: Array,
    rate: float,
    regularisation: float,
    share: float,
) -> tuple[Weights, Any]:
    def loss(weights: Weights) -> Array:
        estimates, own = _forward(weights, pools, share)
        # A node with few ratings is held closer to zero, or sparse data is learnt by heart.
        size = (jnp.square(own).sum(-1) * (1 + _FEW_RATINGS / pools.degrees)).sum(0)
        return (jnp.square(estimates - stars) + regularisation * size).mean()

    directions, state = OPTIMISER.update(jax.grad(loss)(weights), state)
    return jax.tree.map(lambda old, direction: old - rate * direction, weights, directions), state
