# Short ways into the CMake build.
#   make demo       install what the build needs, build, and run an example on 4 ranks
#   make test       build and run the tests
#   make lint       check formatting, and run the linters
#   make install    install under PREFIX
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=

configure = cmake -S . -B "$(BUILD)" $(CMAKE_FLAGS)
compile = cmake --build "$(BUILD)" --parallel $(JOBS)

.PHONY: all demo test lint install clean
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
	ctest --test-dir "$(BUILD)" --output-on-failure --no-tests=error

lint:
	.ci/packages build test lint
	$(configure) -DBUILD_TESTING=ON
	$(compile)
	.ci/lint "$(BUILD)" $(JOBS)

install: all
	cmake --install "$(BUILD)" --prefix "$(PREFIX)"

clean:
	cmake --build "$(BUILD)" --target clean
