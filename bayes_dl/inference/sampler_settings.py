"""The tuning constants of the hierarchical sampler, of the mixture's, and of the evidence.

They decide speed and precision, never what is estimated. They were set on the fits of `benchmarks/fits.py`
and `benchmarks/populations.py`: run those, and `python -m validation`, after changing one. A constant that
belongs to a single move is in that move's file.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Cycle:
    """How the work is shared: some sweeps, and then one move of particle Gibbs.

    Attributes:
        sweeps: The number of sweeps, each of which gives a draw.
        trajectory: The mean length of their Hamiltonian trajectories, in posterior SDs.
        particles: Points in each pool.
        candidates: Values of phi that particle Gibbs walks through, counting the current one. With 1 it only
            redraws the people.
        kept: The draws that it gives.
        trajectories: Hamiltonian trajectories in a sweep.
    """

    sweeps: int
    trajectory: float
    particles: int
    candidates: int
    kept: int
    trajectories: int = 1

    @property
    def kept_steps(self) -> range:
        """The evenly spaced steps that give those draws, which end with the last."""
        every = self.candidates // self.kept
        return range(every - 1, self.candidates, every)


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
    # Sweeps that let the step size follow a new metric, and the least that it starts from.
    retuning_sweeps: int = 12
    least_restarting_step: float = 0.08
    # How fast the step size adapts, in the first warm-up and later, and the acceptance that it aims for.
    fast_adaptation: float = 0.3
    slow_adaptation: float = 0.15
    target_acceptance: float = 0.85

    # Trajectories are doubled for a run that has mixed badly, up to this length.
    longest_trajectory: float = 12.0
    # Where one stiff participant forces smaller steps than this, trajectories get shorter, not dearer.
    smallest_counted_step: float = 0.17

    # The knee of each sigma's coordinate, as a share of its posterior SD. At first it lies above any sigma.
    knee: float = 0.5
    least_knee: float = 1e-4
    first_knee: float = 100.0

    # The cycle while particle Gibbs is on trial.
    trial: Cycle = Cycle(sweeps=1, trajectory=3, particles=192, candidates=128, kept=16)
    # Otherwise the first whose share of the candidates is accepted.
    cycles: tuple[tuple[float, Cycle], ...] = (
        (0.5, Cycle(sweeps=1, trajectory=2, particles=160, candidates=96, kept=16)),
        (0.3, Cycle(sweeps=1, trajectory=5, particles=256, candidates=96, kept=12)),
        (0.15, Cycle(sweeps=2, trajectory=6, particles=320, candidates=168, kept=12)),
        (0.07, Cycle(sweeps=3, trajectory=6, particles=512, candidates=512, kept=16)),
        (0.04, Cycle(sweeps=4, trajectory=6, particles=384, candidates=128, kept=4)),
        (0, Cycle(sweeps=8, trajectory=6, particles=64, candidates=1, kept=0)),
    )
    # With fewer people than this, sweeps are cheap, and a sigma may be near 0, where only they mix.
    few_people: int = 25
    smallest_counted_step_of_few: float = 0.06
    cycles_of_few: tuple[tuple[float, Cycle], ...] = (
        (0.3, Cycle(sweeps=4, trajectory=4, particles=192, candidates=128, kept=8)),
        (0, Cycle(sweeps=8, trajectory=5, particles=64, candidates=1, kept=0, trajectories=2)),
    )
    # Its proposals are tried on so many draws, and refitted until its acceptance is good, or no longer
    # grows by this factor.
    trial_draws: int = 51
    good_acceptance: float = 0.3
    trial_gain: float = 1.3
    most_trials: int = 8
    # No refitting mends a lower acceptance than this, or that of a phi with more entries.
    hopeless_acceptance: float = 0.005
    most_entries: int = 40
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
    # Its particles are for each participant, model and chain.
    cycle: Cycle = Cycle(sweeps=1, trajectory=2, particles=112, candidates=128, kept=16)
    # Cycles before each retuning. The populations travel from everyone's to their own members'.
    warm_up_cycles: tuple[int, ...] = (5, 10, 20)
    # Further sweeps in each cycle, for a population that nobody follows. Larger ones get fewer.
    further_sweeps: int = 3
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

    # Points in each person's pool for the pilot, which finds how many the first pass needs.
    pilot_points: int = 512
    # The candidates are dealt among up to so many pools, as long as those add no more than this variance
    # to the log-likelihood of nearly any candidate.
    most_pools: int = 8
    tolerated_noise: float = 0.25
    # The first pass: the fewest points in each person's pools, and the candidates for phi.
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
