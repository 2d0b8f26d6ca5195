version: v2
clean: true
inputs:
  - directory: ../../proto
    paths: [../../proto/admitd/v1/admission.proto]
plugins:
  - local: node_modules/.bin/protoc-gen-ts_proto
    out: src/generated
    opt:
      - outputServices=grpc-js
      - outputJsonMethods=false
      - outputClientImpl=false
      - stringEnums=true
      - enumsAsLiterals=true
      - removeEnumPrefix=true
      - useExactTypes=false
      - importSuffix=.js
      - annotateFilesWithVersion=false
