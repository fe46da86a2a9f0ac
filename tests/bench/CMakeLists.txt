shoal_pytest(bench_statistics LIGHT test_statistics.py)
set_property(TEST bench_statistics APPEND PROPERTY ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/tools/bench)
shoal_pytest(bench_runs LIGHT test_runs.py)
shoal_pytest(bench_figures LIGHT test_figures.py)
