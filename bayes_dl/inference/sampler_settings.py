"""The tuning constants of the hierarchical sampler, of the mixture's, and of the evidence.

They decide speed and precision, never what is estimated. They were set on the fits of `benchmarks/fits.py`
and `benchmarks/populations.py`: run those, and `python -m validation`, after changing one. A constant that
belongs to a single move is in that move's file.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class SamplerSettings:
    """For the default hierarchical sampler. docs/internals/samplers.md explains the parts."""

    # Draws per chain of the first run. Each extension doubles the run, so the budget is 16 times this.
    draws: int = 500
    most_extensions: int = 4

    # Warm-up iterations for each of a person's latent values, and the limits of their total.
    tune_per_row: int = 20
    least_tune: int = 80
    most_tune: int = 160
    # Sweeps that let the step size follow a new metric.
    retuning_sweeps: int = 12
    # How fast the step size adapts, in the first warm-up and later, and the acceptance that it aims for.
    fast_adaptation: float = 0.3
    slow_adaptation: float = 0.15
    target_acceptance: float = 0.75

    # Trajectory lengths, in posterior SDs: where particle Gibbs does well, less well, and nothing for phi.
    short_trajectory: float = 2.0
    medium_trajectory: float = 4.0
    long_trajectory: float = 9.0
    # Where one stiff participant forces smaller steps than this, trajectories get shorter, not dearer.
    smallest_counted_step: float = 0.17

    # Particles per participant and chain: where particle Gibbs moves phi, and where it only redraws people.
    particles: int = 384
    few_particles: int = 48
    # Shares of its candidates for phi that are accepted. Above the first it does nearly all the work. Below
    # the second it is not worth its cost. Below the third no better proposal would make it so.
    good_acceptance: float = 0.3
    useful_acceptance: float = 0.08
    hopeless_acceptance: float = 0.015
    # It is not tried on a phi with more entries.
    most_entries: int = 40
    # Sweeps between two of its moves: as a rule, and where its acceptance is good.
    sweeps: int = 4
    few_sweeps: int = 1
    # Where the exact likelihood accepts fewer of its draws than this, single precision is given up.
    least_exact_acceptance: float = 0.98

    # Earlier draws in the archive of differential evolution.
    archive_draws: int = 256
    # Each person's proposal is a mixture of so many normals, fitted to so many draws.
    person_components: int = 5
    person_proposal_draws: int = 2000
    # The proposal for phi blends a mixture of so many normals with one normal that is fitted to the
    # densities of the last moves' candidates.
    population_components: int = 3
    regressed_share: float = 0.6
    regressed_moves: int = 20
    # Its shares of that blend, of a wider copy, and of tails that reach so far down each ln sigma.
    population_shares: tuple[float, float, float] = (0.73, 0.15, 0.12)
    tail_length: float = 1.3


@dataclass(frozen=True)
class MixtureSettings:
    """For a mixture of models, beside the `SamplerSettings` of each model's own chains."""

    most_extensions: int = 2
    # Particles per participant, model and chain.
    particles: int = 112
    # Cycles before each retuning. The populations travel from everyone's to their own members'.
    warm_up_cycles: tuple[int, ...] = (5, 10, 20)
    # Further moves of sigma in each cycle, for a population that nobody follows. Larger ones get fewer.
    sigma_moves: int = 9
    # A population's proposal is a mixture of up to so many normals. It has these shares of that mixture,
    # of a wider copy, and of the prior.
    population_components: int = 10
    population_shares: tuple[float, float, float] = (0.7, 0.2, 0.1)
    # The evidence pairs the candidates off in up to so many rounds, with up to so many marginals in all.
    most_rounds: int = 30
    most_marginals: int = 4_000_000
    # An imprecise evidence is redone with this many times the candidates or the points.
    second_effort: int = 3


@dataclass(frozen=True)
class EvidenceSettings:
    """For the evidence of a hierarchical model or a mixture. `validation/evidence.py` checks its errors."""

    # The first pass: points in each person's pool, and candidates for phi.
    points: int = 4096
    candidates: int = 2000
    # Each person's proposal is a mixture of so many normals. The proposals use up to so many draws.
    person_components: int = 8
    proposal_draws: int = 4000
    # A pass with a larger error than this is redone with more points, candidates or both, within these
    # limits. The last is on people times points times candidates.
    target_error: float = 0.2
    most_points: int = 65_536
    most_candidates: int = 16_000
    most_cells: float = 2e10
    # The points are multiplied by this factor times the share of noisy draws to this power. Where a third
    # of the draws were noisy, that is four times the points, which leaves about a tenth.
    noise_factor: float = 16
    noise_power: float = 1.25
    # Heavier tails than this in any weights call for a better proposal.
    refit_pareto_k: float = 0.6
    # With more entries in phi than this, no affordable number of candidates mends heavy tails.
    many_entries: int = 48
    # The largest share of the posterior that is left out of the integral for its small sigmas.
    most_left_out: float = 0.4
