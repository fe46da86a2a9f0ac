shoal_pytest(bench_statistics test_statistics.py)
set_property(TEST bench_statistics APPEND PROPERTY ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/tools/bench)
shoal_pytest(bench_runs test_runs.py)
