# Short ways into the CMake build.
#   make demo       install what the build needs, build, and run an example on 4 ranks
#   make test       build and run the tests
#   make sanitize   build and run the tests under ASan and UBSan, and then those with threads under TSan
#   make lint       check formatting, and run the linters
#   make install    install under PREFIX
#   make deb        build dist/*.deb, for the release of Debian or Ubuntu that builds it
#   make wheel      build dist/*.whl, which carries the libraries that it needs
#   make figures    measure what docs/performance.md gives; ARGS names the other MPIs (docs/benchmarks.md)
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
CTEST_FLAGS ?=

configure = cmake -S . -B "$(BUILD)" $(CMAKE_FLAGS)
test_jobs = $$(($(JOBS) + 3))
compile = cmake --build "$(BUILD)" --parallel $(JOBS)

.PHONY: all demo test sanitize lint install deb wheel figures clean
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

all:
	.ci/packages build
	$(configure) -DBUILD_TESTING=OFF
	$(compile)

demo: all
	"$(BUILD)/bin/shoal" run -n 4 "$(BUILD)/examples/heat"

test:
	.ci/packages build test
	$(configure) -DBUILD_TESTING=ON
	$(compile)
	ctest --test-dir "$(BUILD)" --parallel $(test_jobs) --output-on-failure --no-tests=error $(CTEST_FLAGS)

# ASan leaves out what tests the models, the packaging, the loader and the tools written in Python. Sanitized
# ranks are slow to start and to exit, so on a crowded machine they would miss the launcher's deadlines.
sanitize:
	$(MAKE) test BUILD="$(BUILD)-address" CMAKE_FLAGS="$(CMAKE_FLAGS) -DSHOAL_SANITIZE=address,undefined" \
	  test_jobs=$(JOBS) CTEST_FLAGS="-E '^(model|bench|check|launch_(debian|installation|manual|substitution))'"
	$(MAKE) test BUILD="$(BUILD)-thread" CMAKE_FLAGS="$(CMAKE_FLAGS) -DSHOAL_SANITIZE=thread" \
	  test_jobs=$(JOBS) CTEST_FLAGS="-R '^(transports|mpi|gpu|dynamic|launch_streams|cluster_run)'"

lint:
	.ci/packages build test lint
	$(configure) -DBUILD_TESTING=ON
	$(compile)
	.ci/lint "$(BUILD)" $(JOBS)

install: all
	cmake --install "$(BUILD)" --prefix "$(PREFIX)"

deb:
	.ci/packages build deb
	$(MAKE) all
	cpack --config "$(BUILD)/CPackConfig.cmake" -B "$(BUILD)/deb"
	install -D -m 644 -t dist "$(BUILD)"/deb/*.deb

wheel:
	.ci/packages build wheel
	rm -rf dist/*.whl "$(BUILD)-wheel/dist"
	python3 -m venv "$(BUILD)-wheel/venv"
	"$(BUILD)-wheel/venv/bin/pip" install --quiet auditwheel patchelf
	CMAKE_ARGS="$(CMAKE_FLAGS)" CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) SKBUILD_BUILD_DIR="$(BUILD)-wheel" \
	  "$(BUILD)-wheel/venv/bin/pip" wheel --wheel-dir "$(BUILD)-wheel/dist" .
	PATH="$(abspath $(BUILD))-wheel/venv/bin:$$PATH" auditwheel repair --wheel-dir dist "$(BUILD)"-wheel/dist/*.whl

figures: all
	tools/bench/figures.py "$(BUILD)" $(ARGS)

clean:
	cmake --build "$(BUILD)" --target clean
