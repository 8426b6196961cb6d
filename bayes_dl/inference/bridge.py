"""Bridge sampling (Meng & Wong 1996): the evidence of any PyMC model with continuous parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special

from bayes_dl.arrays import Array
from bayes_dl.engine.cache import without_c_compiler
from bayes_dl.errors import InputError, Issue, Severity, listing, warnings_of
from bayes_dl.inference.seeds import resolve_seed, stream
from bayes_dl.stats.convergence import mean_error, rhat_and_ess
from bayes_dl.stats.importance import log_mean_exp
from bayes_dl.stats.mixture import fit_mixture

# Past this error, or below this overlap of the proposal with the posterior, the estimate is unreliable.
LARGE_ERROR = 0.2
LOW_OVERLAP = 0.05
HIGHEST_RHAT = 1.05
TOO_FEW_DRAWS = Issue(
    "evidence_imprecise",
    Severity.SERIOUS,
    "Do not rank models by this evidence yet: the draws are too few for a model of this size, so it "
    "may be much further off than its error says. Draw many more, or use fewer parameters.",
)


@dataclass(frozen=True)
class BridgeEstimate:
    """A log marginal likelihood, its Monte Carlo error, and any reasons to distrust both."""

    log_evidence: float
    se: float
    issues: tuple[Issue, ...] = ()

    @property
    def warnings(self) -> tuple[str, ...]:
        """The sentences of the issues."""
        return warnings_of(self.issues)

    def __repr__(self) -> str:
        lines = [f"Log evidence {self.log_evidence:.3f}, with a Monte Carlo error of {self.se:.3f}."]
        return "\n".join([*lines, *(f"Warning: {text}" for text in self.warnings)])


def bridge_sample(model: Any, tree: Any, *, seed: int | None = None) -> BridgeEstimate:
    """Estimate the log evidence of a `pm.Model`, from the tree that `pm.sample` returned for it.

    For models extended by hand. It needs many draws per parameter, so for the package's own hierarchical
    models, with hundreds of parameters, the evidence in `compare` is far more precise. A `pm.Potential`
    counts as part of the likelihood.
    """
    with without_c_compiler():
        draws, log_density = _unconstrained(model, tree)
    return bridge(draws, log_density, stream(resolve_seed(seed), "bridge"))


def to_sampler_scale(model: Any) -> Callable[[Any], list[Array]]:
    """Compile the map from one draw, by name, to the free variables' values on the sampler's scale."""
    import pytensor

    variables = model.free_RVs
    values = [v.type(v.name) for v in variables]
    transforms = [model.rvs_to_transforms[v] for v in variables]
    moved = [
        t.forward(x, *v.owner.inputs) if t else x
        for v, x, t in zip(variables, values, transforms, strict=True)
    ]
    # A transform may depend on other parameters, as a uniform's bounds can.
    moved = pytensor.graph.graph_replace(moved, dict(zip(variables, values, strict=True)), strict=False)
    forward = pytensor.function(values, moved, on_unused_input="ignore")
    return lambda draw: forward(*(np.asarray(draw[v.name], dtype=v.dtype) for v in variables))


def _unconstrained(model: Any, tree: Any) -> tuple[Array, Callable[[Array], Array]]:
    """Return the draws (entry, chain, draw) on the sampler's scale, and the log joint density there."""
    import pytensor
    from pymc.pytensorf import join_nonshared_inputs

    variables = model.free_RVs
    discrete = [v.name for v in variables if not v.dtype.startswith("float")]
    if discrete:
        raise InputError(f"Bridge sampling needs continuous parameters. Sum out {listing(discrete)} first.")
    flat = [v.name for v in variables if getattr(v.owner.op, "name", "") in ("flat", "half_flat")]
    if flat:
        raise InputError(
            f"{listing(flat)} has an improper flat prior, under which the evidence is undefined."
        )
    posterior = tree.children.get("posterior", {})
    absent = [v.name for v in variables if v.name not in posterior]
    if absent:
        raise InputError(
            f"The tree has no posterior draws of {listing(absent)}. Pass what pm.sample gave for this model."
        )

    forward = to_sampler_scale(model)
    draws = tree["posterior"].to_dataset()[[v.name for v in variables]]
    arrays = {name: values.to_numpy() for name, values in draws.items()}
    shape = (draws.sizes["chain"], draws.sizes["draw"])
    points = (
        forward({name: values[index] for name, values in arrays.items()}) for index in np.ndindex(shape)
    )
    moved = np.array([np.concatenate([part.ravel() for part in point]) for point in points])

    inputs = [model.rvs_to_values[v] for v in variables]
    [logp], joined = join_nonshared_inputs(model.initial_point(0), [model.logp(jacobian=True)], inputs)
    density = pytensor.function([joined], logp)
    return moved.T.reshape(-1, *shape), lambda points: np.array([density(point) for point in points.T.copy()])


def bridge(draws: Array, log_density: Callable[[Array], Array], rng: np.random.Generator) -> BridgeEstimate:
    """Each chain's first half fits a proposal, and its second half is bridged to fresh draws from that."""
    dim, chains, length = draws.shape
    fitting, held = (half.reshape(dim, -1) for half in np.array_split(draws, 2, axis=2))
    if length < 20 or fitting.shape[1] < 4 * dim:
        raise InputError(
            f"{chains * length} draws are too few to bridge {dim} parameters. "
            f"Draw at least {max(8 * dim, 20 * chains)}."
        )
    proposal = fit_mixture(fitting, min(4, fitting.shape[1] // (30 * dim * (dim + 1))), rng)
    fresh = proposal.sample(held.shape[1], rng)
    inner, outer = (
        np.nan_to_num(log_density(x), nan=-np.inf, neginf=-np.inf) - proposal.log_density(x)
        for x in (held, fresh)
    )

    def imbalance(log_evidence: float) -> float:
        return float(
            log_mean_exp(special.log_expit(outer - log_evidence))
            - log_mean_exp(special.log_expit(log_evidence - inner))
        )

    if not (np.isfinite(inner).all() and np.isfinite(outer).any()):
        raise InputError("The model's density is zero at these draws, so they cannot be from its posterior.")
    both = np.concatenate([inner, outer[np.isfinite(outer)]])
    estimate = optimize.brentq(imbalance, both.min() - 50, both.max() + 50)
    from_proposal = special.expit(outer - estimate)
    from_posterior = special.expit(estimate - inner).reshape(chains, -1)
    # Fruehwirth-Schnatter (2004), with the posterior term allowing for autocorrelation.
    error = float(
        np.hypot(from_proposal.std() / np.sqrt(len(outer)), mean_error(from_posterior)) / from_proposal.mean()
    )
    issues = []
    if not error <= LARGE_ERROR or 2 * from_proposal.mean() < LOW_OVERLAP:
        issues.append(TOO_FEW_DRAWS)
    rhat = rhat_and_ess(draws)[0].max()
    if rhat > HIGHEST_RHAT:
        text = f"The chains have not converged (R-hat {rhat:.2f}), so this evidence may be wrong."
        issues.append(Issue("not_converged", Severity.SERIOUS, text))
    return BridgeEstimate(float(estimate), error, tuple(issues))
