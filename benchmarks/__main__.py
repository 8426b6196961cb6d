"""Run all the benchmarks, or the named ones. BAYES_DL_DATA names the folder that holds `data/`."""

import os
import tempfile
import warnings

from benchmarks.printing import run_named

if __name__ == "__main__":
    # One thread everywhere, and an empty compilation cache, so that "cold" is cold.
    os.environ |= {
        "OMP_NUM_THREADS": "1",
        "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
        "PYTENSOR_FLAGS": f"base_compiledir={tempfile.mkdtemp()}",
    }
    from benchmarks import against_hssm, against_stan, fits, kernels, populations, prospective, scaling

    warnings.simplefilter("ignore")
    small = [
        kernels.gradient,
        kernels.two_step,
        kernels.new_model,
        kernels.simulation,
        fits.start,
        fits.individual,
        fits.workers,
        prospective.power,
        prospective.one_person,
    ]
    run_named(
        __doc__,
        [
            *small,
            fits.two_cores,
            fits.demo,
            fits.study,
            against_stan.hierarchical,
            against_hssm.diffusion,
            populations.cost,
            scaling.growth,
            scaling.ten_thousand,
            scaling.cluster,
            scaling.large,
        ],
    )
