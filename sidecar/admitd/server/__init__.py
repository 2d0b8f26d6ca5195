"""The gRPC services, their sockets and telemetry."""
