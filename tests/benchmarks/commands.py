"""Benchmark every method, import and export as a `plumbline` process, against an equivalent script.

Both sides start Python, import their dependencies and read the file. MB is the process's peak memory.
"""

import json
from pathlib import Path

import sweep
from processes import run_python

# The arguments, without the input file. The file after -o is written to the benchmark directory.
JOBS = {
    "least squares": "fit",
    "import parquet": "fit",
    "import workbook": "fit",
    "HC3 errors": "fit --errors hc3",
    "Newey–West errors": "fit --errors newey-west",
    "Laplace noise": "fit --noise laplace",
    "Student noise": "fit --noise student-t",
    **{kind: f"fit --method {kind}" for kind in ("ridge", "lasso", "subset", "pcr", "pls")},
    "export table": "export -o table.tex",
    "export data": "export --what data -o data.csv",
    "export script": "export -o script.R",
    "export png": "render -o picture.png",
    **{f"export {kind}": f"render --size 960x540 -o picture.{kind}" for kind in ("svg", "pdf", "gif")},
}
SUFFIXES = {"import parquet": ".parquet", "import workbook": ".xlsx"}


def compare_with_peers(size):
    print(f"\n{size.title:<24}{'ms':>11}{'MB':>7}{sweep.PEER_HEADER}")
    for job, command in JOBS.items():
        if reason := sweep.get_skip_reason(job, size):
            print(f"{job:<24}skipped: {reason}")
            continue
        subcommand, *options = command.split()
        if "-o" in options:
            options[-1] = sweep.get_work_directory() / options[-1]
        model_arguments = ["--predictors", *(f"x{j + 1}" for j in range(size.term_count))]
        plumbline_run = run_python(
            "main.py",
            subcommand,
            size.get_data_file(SUFFIXES.get(job, ".csv")),
            *model_arguments,
            *options,
            quiet=True,
        )
        peer = None
        # pandas reads Parquet only with pyarrow, which is not installed.
        if job != "import parquet":
            peer_run = run_python(Path(__file__).with_name("peers.py"), "--script", size, job)
            library, is_timed_out = json.loads(peer_run.output.splitlines()[-1])
            peer = library, peer_run.seconds, peer_run.megabytes, is_timed_out
        print(
            f"{job:<24}{sweep.format_measurement(plumbline_run.seconds, plumbline_run.megabytes)}"
            f"{sweep.format_peer_comparison(plumbline_run.seconds, peer)}"
        )


def main():
    sizes = sweep.build_parser(__doc__).parse_args().sizes
    sweep.print_omitted_sizes(sizes)
    for size in sizes:
        compare_with_peers(size)


if __name__ == "__main__":
    main()
