version: v2
inputs:
  - directory: ../../proto
    paths: [../../proto/admitd/v1/admission.proto]
plugins:
  - local: [go, tool, protoc-gen-go]
    out: .
    opt: module=admitd.example/admitd
  - local: [go, tool, protoc-gen-go-grpc]
    out: .
    opt: module=admitd.example/admitd
