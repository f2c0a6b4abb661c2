# Each target installs what it lacks. TARGET=bmv2, kernel or embedded picks the switch of a demo or a lab.
BIN := .venv/bin
TARGET ?= auto
PF ?= examples/home-gateway/pf.conf
NET ?= examples/home-gateway/net.toml

.PHONY: bench help setup test test-full demo lab p4

help:
	@echo "make demo    real traffic through a home gateway, in a Mininet lab (needs root)"
	@echo "make lab     the same lab with a prompt; PF=pf.conf NET=net.toml for your own (needs root)"
	@echo "make test    lint, types, unit tests and packet tests, in a few minutes (packet tests need root)"
	@echo "make test-full   those, and floods, crashes, sanitizers, installs and more on BMv2"
	@echo "make bench   benchmarks against the peers; BENCH='--effort long' for more (needs root)"
	@echo "make setup   .venv/ with p4pf, p4pfctl and the test tools"
	@echo "make p4      regenerate p4src/generated/ (needs p4c)"

setup:
	@scripts/setup develop

test: setup
	@$(BIN)/python tests/run_all.py quick

test-full: setup
	@$(BIN)/python tests/run_all.py all

demo:
	@scripts/setup lab demo
	@exec $(BIN)/python -m examples.demo --target $(TARGET)

lab:
	@scripts/setup lab lab
	@exec $(BIN)/p4pf lab -f $(PF) --net $(NET) --target $(TARGET)

p4: setup
	@$(BIN)/python -m p4pf.p4src.generate
	@$(BIN)/python -m p4pf.bench.peers
	@$(BIN)/python -m p4pf.engine.kernel.objects

kernel: setup
	@$(BIN)/python -m p4pf.engine.kernel.objects

bench: setup
	@exec $(BIN)/python -m p4pf.bench $(if $(filter-out auto,$(TARGET)),--target $(TARGET)) $(BENCH)
