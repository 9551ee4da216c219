# What `sam build` runs, from the repository's root. It has no shell syntax, so Windows' cmd takes it too.
build-%:
	go run ./functions/build $* "$(ARTIFACTS_DIR)"
