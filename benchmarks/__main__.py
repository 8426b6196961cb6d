"""Time our inner parts, and set us beside other programs. `benchmarks.timing` times what users call.

Name the benchmarks to run only those. BAYES_DL_DATA names the folder that holds `data/`.
"""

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
        fits.individual,
        fits.workers,
        prospective.one_person,
    ]
    run_named(
        __doc__,
        [
            *small,
            fits.two_cores,
            against_stan.hierarchical,
            against_hssm.diffusion,
            populations.cost,
            scaling.growth,
            scaling.ten_thousand,
            scaling.large,
        ],
    )
