# What `sam build` runs, from the repository's root. SAM does not tell a Makefile
# the architecture, so template.yaml picks the folder whose Makefile sets GOARCH.

build-ThunderbitFunction: PROGRAM = thunderbit
build-ExtentApiFunction:  PROGRAM = extentapi
build-WorkerFunction:     PROGRAM = worker
build-SweeperFunction:    PROGRAM = sweeper

build-%:
	CGO_ENABLED=0 GOOS=linux GOARCH=$(GOARCH) go build -trimpath -tags lambda.norpc -ldflags='-s -w' \
		-o "$(ARTIFACTS_DIR)/bootstrap" ./functions/$(PROGRAM)
