# Each target sets up what it needs. PYTHON=/path/to/python3 chooses the interpreter that .venv is made from.

TOOLS := test/tools
IN_VENV := PATH="$$PWD/.venv/bin:$$PATH"

.PHONY: help demo test test-all lint docs bench chaos dynamo nequip cluster-up cluster-down

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-14s%s\n", $$1, $$2 }' Makefile

demo: ## train the DDP example on this machine; installs PyTorch into .venv
	@$(TOOLS)/install-venv demo
	$(IN_VENV) bash bin/run.sh --config configs/examples/ddp.yaml

test: ## install what is missing (apt, .venv, .tools), then run the linters, bats and pytest
	@$(TOOLS)/install-all
	@$(IN_VENV) $(TOOLS)/run-tests

test-all: ## the same, with the slow tests of test/extra.txt
	@$(TOOLS)/install-all
	@$(IN_VENV) $(TOOLS)/run-tests --all

lint: ## run shellcheck, ruff and mypy
	@$(TOOLS)/install-venv dev
	@$(IN_VENV) $(TOOLS)/lint

docs: ## rewrite the generated parts of docs/
	@$(TOOLS)/install-venv dev
	@$(IN_VENV) python $(TOOLS)/reference.py

bench: ## measure muster beside its peers; BENCH="submit memory" picks some
	@$(TOOLS)/install-packages cluster
	@$(TOOLS)/install-packages bench
	@$(TOOLS)/install-venv dev
	@$(IN_VENV) python test/bench $(BENCH)

chaos: ## train through a time limit, a dead node, a killed rank and a hang; SEED=N picks their order
	@$(TOOLS)/install-packages cluster
	@$(TOOLS)/install-venv dev
	@$(IN_VENV) python test/chaos.py $(SEED)

dynamo: ## run the Dynamo example with the real programs; installs about 3 GB into .venv
	@$(TOOLS)/install-packages cluster
	@$(TOOLS)/install-packages dynamo
	@$(TOOLS)/install-venv dev
	@$(IN_VENV) pytest test/real_dynamo.py

nequip: ## train the NequIP recipe here and on two nodes; installs nequip into .tools
	@$(TOOLS)/install-packages cluster
	@$(TOOLS)/install-venv dev
	@$(IN_VENV) $(TOOLS)/install-nequip
	@$(IN_VENV) pytest test/real_nequip.py

cluster-up: ## start a four-node Slurm on this machine, to try --submit
	@$(TOOLS)/install-packages cluster
	@test/cluster/cluster up .cluster
	@echo 'Slurm is up, until `make cluster-down`. Try:'
	@echo
	@bash -c 'printf "  export SLURM_CONF=%q\n" "$$PWD/.cluster/slurm.conf"'
	@echo '  bash bin/run.sh --config configs/examples/hello.yaml --submit --wait launch.nodes=2'

cluster-down: ## stop that Slurm
	@test/cluster/cluster down .cluster
