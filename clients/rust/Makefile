# Every target uses the same flags, so that the dependencies are compiled once.
FLAGS = --locked --all-features
BUF ?= buf

.PHONY: build lint test generate

build:
	cargo build $(FLAGS) --all-targets

# `cargo clippy` would compile all dependencies again in check mode. This runs the same lints.
lint:
	cargo fmt --check
	cargo fmt --check --manifest-path generate/Cargo.toml
	RUSTC_WORKSPACE_WRAPPER=clippy-driver CLIPPY_ARGS=-Dwarnings cargo build $(FLAGS) --all-targets

# Needs `admitd` on PATH, or ADMITD_BIN.
test: build
	cargo test $(FLAGS)

generate:
	mkdir -p target
	$(BUF) build ../../proto --path ../../proto/admitd/v1/admission.proto --as-file-descriptor-set -o target/admission.binpb
	cargo run --locked --manifest-path generate/Cargo.toml --target-dir target/generate -- target/admission.binpb src/wire
