GOARCH = arm64
include functions/build/bootstrap.mk
