PYTHON ?= python3
BIN := .venv/bin
# The manifest of the public captures whose benign `train` files the shipped bundle learns from.
PUBLIC ?= ../shared/data/captures/manifest.csv
# CIC-IDS2017 and CSE-CIC-IDS2018, in any of their releases.
FLOWS ?= ../shared/data/flows/*.parquet

TEST_PROGRAMS := git:git tshark:tshark ip:iproute2 nft:nftables ethtool:ethtool tcpdump:tcpdump nmap:nmap \
	java:default-jre-headless mvn:maven openssl:openssl setpriv:util-linux chromium:chromium \
	prometheus:prometheus promtool:prometheus systemd-analyze:systemd
LAB_PROGRAMS := $(TEST_PROGRAMS) ab:apache2-utils apache2:apache2 curl:curl dig:dnsutils dirb:dirb \
	dnsmasq:dnsmasq-base ffuf:ffuf gobuster:gobuster hping3:hping3 hydra:hydra iperf3:iperf3 \
	mariadbd:mariadb-server medusa:medusa ncrack:ncrack nginx:nginx pg_ctlcluster:postgresql \
	ping:iputils-ping redis-server:redis-server slowhttptest:slowhttptest smbclient:smbclient smbd:samba \
	sqlmap:sqlmap sshd:openssh-server sshpass:sshpass traceroute:traceroute vsftpd:vsftpd wapiti:wapiti \
	wfuzz:wfuzz wget:wget wrk:wrk

.PHONY: demo lab check test lint bundle recordings benchmark soak fuzz

demo: .venv/installed
	$(BIN)/vedette detect examples/demo.pcap.gz

lab: .venv/installed-dev
	@infra/install-programs java:default-jre-headless mvn:maven prometheus:prometheus
	@exec $(BIN)/python -m infra.local $(OPTIONS)

check: lint
	$(BIN)/pytest --quiet --numprocesses auto -m "not slow"

test: .venv/installed-dev
	@infra/install-programs $(TEST_PROGRAMS) || echo "Tests that need the missing programs will skip."
	@infra/install-compose || echo "The check of the compose files will skip."
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bundle: .venv/installed-dev
	$(BIN)/python -m lab augment --public $(PUBLIC) --output build/augmented
	$(BIN)/vedette train --captures build/augmented/manifest.csv --captures $(PUBLIC) --flows $(FLOWS) --output build/bundle
	cp build/bundle/rehearsal.npz vedette/rehearsal.npz
	cp build/bundle/model.vedette vedette/default.vedette

recordings: .venv/installed-dev
	infra/install-programs $(LAB_PROGRAMS)
	$(BIN)/python -m lab record

benchmark: .venv/installed-dev
	infra/install-programs nfpcapd:nfdump argus:argus-server /usr/bin/time:time hping3:hping3 \
		trafgen:netsniff-ng $(TEST_PROGRAMS)
	$(BIN)/pip install --quiet --editable '.[benchmark]'
	$(BIN)/python -m benchmarks $(ONLY)

soak: .venv/installed-dev
	infra/install-programs $(TEST_PROGRAMS)
	$(BIN)/python -m benchmarks soak steady

fuzz: .venv/installed-dev
	cd tests && ../$(BIN)/python -m fuzzing --seconds 3600

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[trainer,worker,console,dev]'
	@touch $@ .venv/installed
