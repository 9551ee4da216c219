GOARCH = amd64
include functions/build/bootstrap.mk
