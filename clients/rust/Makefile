# Every target uses the same flags, so that the dependencies are compiled once.
FLAGS = --locked --all-features
BUF ?= buf
PROTO = ../../proto/admitd/v1/admission.proto

.PHONY: build lint test generate

build:
	cargo build $(FLAGS) --all-targets

# `cargo clippy` would compile all dependencies again in check mode. This runs the same lints.
# The generator is slow to compile, so a checksum of its last input tells whether to run it.
lint:
	@cksum < $(PROTO) | cmp -s - generate/proto.cksum || { echo "Run make generate."; exit 1; }
	cargo fmt --check
	cargo fmt --check --manifest-path generate/Cargo.toml
	RUSTC_WORKSPACE_WRAPPER=clippy-driver CLIPPY_ARGS=-Dwarnings cargo build $(FLAGS) --all-targets

# Needs `admitd` on PATH, or ADMITD_BIN.
test: build
	cargo test $(FLAGS)

generate:
	mkdir -p target
	$(BUF) build ../../proto --path $(PROTO) --as-file-descriptor-set -o target/admission.binpb
	cargo run --locked --manifest-path generate/Cargo.toml --target-dir target/generate -- target/admission.binpb src/wire
	cksum < $(PROTO) > generate/proto.cksum
