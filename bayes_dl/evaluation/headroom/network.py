"""A small recurrent network that predicts choices, and its training. Only this module needs JAX and optax.

Each cell (see `inputs.py`) has a few gated recurrent units, and all cells share their weights, so what is
learnt about one deck holds for the others. That needs far fewer people than one network for the whole task.
With x the previous trial as the cell saw it, and m the mean of h over cells:

    z, n = sigmoid, tanh of (W x + U h + M m)        h <- h + z (n - h)

A hidden layer then turns h, x and what the present trial has shown so far into the cell's logit.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from bayes_dl.arrays import Array
from bayes_dl.evaluation.headroom.inputs import Cells, Sequences

type Weights = dict[str, Any]

UNITS = 16
LEARNING_RATE = 0.02
# The weights decay by this over the number of trials to learn from, as under a prior, within these limits.
DECAY_TRIALS = 6000
DECAY_LIMITS = (0.3, 1.5)
# Predictions use a running average of the weights, which moves by this share at each update.
AVERAGING = 0.04
UPDATES_PER_ROUND = 40
MOST_ROUNDS = 25
# Training stops after so many rounds that do not improve the prediction of the people who are kept apart.
PATIENCE = 2
# A batch has about so many trials times cells, within these numbers of people.
BATCH_WORK = 6400
BATCH_PEOPLE = (4, 16)
# The logit of a cell that is not on offer.
_EXCLUDED = -1e9


def _optimiser(decay: Any) -> Any:
    return optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(LEARNING_RATE, weight_decay=decay))


def _previous(array: Any) -> Any:
    """Move an array that starts with the axis of trials one trial later."""
    return jnp.concatenate([jnp.zeros_like(array[:1]), array[:-1]])


def _history(trials: Sequences) -> tuple[Any, Any]:
    """Return the previous trial as each cell saw it, and as all saw it. The axes start (trial, person)."""
    taken = trials.taken[..., None]
    # What was taken before lets a cell learn which choice it tends to follow.
    context = jnp.concatenate([trials.facts, _previous(trials.taken)], axis=-1)[:, :, None]
    own = [taken, trials.offered[..., None], taken * context, trials.named, taken * trials.named]
    return _previous(jnp.concatenate(own, axis=-1)), _previous(trials.facts)


def initial_weights(sequences: Sequences, rng: np.random.Generator) -> Weights:
    """Draw weights under which every option is about equally likely."""
    n_facts = sequences.facts.shape[-1]
    n_cells, n_named = sequences.named.shape[-2:]
    n_own = 2 + n_facts + n_cells + 2 * n_named

    def normal(rows: int, columns: int, scale: float) -> Array:
        return rng.standard_normal((rows, columns)) * scale / np.sqrt(rows)

    # Each input feeds the gates, the proposed state, the hidden layer and the logit.
    fed = np.concatenate([np.ones(3 * UNITS), [0.0]])
    weights = {
        "own": normal(n_own, len(fed), 0.8) * fed,
        "shared": normal(n_facts, len(fed), 0.5) * fed,
        "cell": normal(n_cells, len(fed), 0.3) * fed,
        # The gates start with memories of one trial to about thirty.
        "gate_bias": np.linspace(-3.5, 1, UNITS),
        "recurrent": normal(UNITS, 2 * UNITS, 0.5),
        "pooled": normal(UNITS, 2 * UNITS, 0.5),
        "state": normal(UNITS, UNITS + 1, 1.0) * fed[2 * UNITS :],
        "present": normal(n_facts, UNITS + 1, 1.0) * fed[2 * UNITS :],
        "present_named": normal(n_named, UNITS + 1, 1.0) * fed[2 * UNITS :],
        "output": normal(UNITS, 1, 0.1)[:, 0],
        "cell_output": normal(n_cells, UNITS, 0.05),
    }
    return {name: values.astype(np.float32) for name, values in weights.items()}


def _log_probabilities(weights: Weights, sequences: Sequences, cells: Cells) -> Any:
    """Return ln p of each choice given all before it, as (person, trial, choice). It is 0 if unscored."""
    trials = Sequences(*(array.swapaxes(0, 1) for array in sequences))
    own, shared = _history(trials)
    drive = own @ weights["own"] + (shared @ weights["shared"])[:, :, None] + weights["cell"]
    # Half of the units forget at a fresh start. The others can remember what kind of person this is.
    forgets = jnp.arange(UNITS) % 2

    def step(state: Any, trial: tuple[Any, Any]) -> tuple[Any, Any]:
        driven, afresh = trial
        total = driven + state @ weights["recurrent"] + state.mean(axis=1, keepdims=True) @ weights["pooled"]
        gate = jax.nn.sigmoid(total[..., :UNITS] + weights["gate_bias"])
        state = state + gate * (jnp.tanh(total[..., UNITS:]) - state)
        state = state * (1 - afresh[:, None, None] * forgets)
        return state, state

    start = jnp.zeros((*drive.shape[1:3], UNITS))
    _, states = jax.lax.scan(step, start, (drive[..., : 2 * UNITS], trials.afresh))
    # Only here does the present trial come in, and of it only what precedes each cell's choice.
    present = jnp.einsum("tpf,cfu->tpcu", trials.facts, cells.knows_fact[..., None] * weights["present"])
    present += (trials.named * cells.knows_named) @ weights["present_named"]
    layer = drive[..., 2 * UNITS :] + states @ weights["state"] + present
    hidden = jax.nn.gelu(layer[..., :UNITS])
    logits = layer[..., UNITS] + (hidden * (weights["output"] + weights["cell_output"])).sum(axis=-1)
    rivals = trials.offered[:, :, None] * cells.choice
    log_p = jax.nn.log_softmax(jnp.where(rivals > 0, logits[:, :, None], _EXCLUDED))
    of_taken = (log_p * rivals * trials.taken[:, :, None]).sum(axis=-1)
    return (of_taken * trials.counted[..., None]).swapaxes(0, 1)


_predict = jax.jit(_log_probabilities)


@jax.jit
def _train_round(progress: Any, batches: Any, decay: float, sequences: Sequences, cells: Cells) -> Any:
    """Make one update for each row of people. `progress` is the weights, their average and the optimiser."""

    def loss(weights: Weights, people: Any) -> Any:
        batch = Sequences(*(array[people] for array in sequences))
        return -_log_probabilities(weights, batch, cells).mean()

    def update(progress: Any, people: Any) -> tuple[Any, None]:
        weights, average, optimiser = progress
        change, optimiser = _optimiser(decay).update(jax.grad(loss)(weights, people), optimiser, weights)
        weights = optax.apply_updates(weights, change)
        return (weights, optax.incremental_update(weights, average, AVERAGING), optimiser), None

    return jax.lax.scan(update, progress, batches)[0]


class Network:
    """Trains on some people of a data set, and predicts others. People are given by their positions."""

    def __init__(self, sequences: Sequences, cells: Cells) -> None:
        self._sequences = sequences
        self._cells = cells
        self._batch_size = int(np.clip(BATCH_WORK // sequences.taken[0].size, *BATCH_PEOPLE))

    # Single precision holds within these calls alone, whatever JAX has been set to elsewhere.
    @jax.enable_x64(False)
    def train(self, people: Array, kept_apart: Array, rng: np.random.Generator) -> Weights:
        """Learn from `people`, and return the weights that predicted those who are `kept_apart` best."""
        sequences = jax.device_put(self._sequences)
        best = initial_weights(self._sequences, rng)
        best_score = -np.inf
        best_round = 0
        decay = float(np.clip(DECAY_TRIALS / self._sequences.counted[people].sum(), *DECAY_LIMITS))
        progress = (best, best, _optimiser(decay).init(best))
        for number in range(MOST_ROUNDS):
            batches = rng.choice(people, (UPDATES_PER_ROUND, self._batch_size))
            progress = _train_round(progress, batches, decay, sequences, self._cells)
            _, average, _ = progress
            score = self.predict(average, kept_apart).sum()
            if score > best_score:
                best = average
                best_score = score
                best_round = number
            if number - best_round >= PATIENCE:
                break
        return best

    @jax.enable_x64(False)
    def predict(self, weights: Weights, people: Array) -> Array:
        """Return ln p of these people's choices, as (person, trial, choice). It is 0 where none is scored."""
        # Batches of one size are compiled once, and bound the memory.
        n_batches = -(-len(people) // self._batch_size)
        parts = [
            _predict(weights, Sequences(*(array[batch] for array in self._sequences)), self._cells)
            for batch in np.resize(people, (n_batches, self._batch_size))
        ]
        return np.concatenate(parts, dtype=float)[: len(people)]
