"""Running a whole study: planning its jobs, fitting them, and keeping the results in a folder."""
