// Command build fills a function's folder for `sam build`: build LOGICAL_ID FOLDER.
//
// SAM takes the architecture once for the build and again for the deploy, and
// never compares the two. So the folder gets a program for each processor, and
// a bootstrap that starts the one that the deployed template names.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const bootstrap = `#!/bin/sh
exec "${0%/*}/$ARCHITECTURE"
`

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: build LOGICAL_ID FOLDER")
	}
	if err := build(strings.ToLower(strings.TrimSuffix(os.Args[1], "Function")), os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func build(program, folder string) error {
	for architecture, goarch := range map[string]string{"arm64": "arm64", "x86_64": "amd64"} {
		cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-tags=lambda.norpc", "-ldflags=-s -w",
			"-o", filepath.Join(folder, architecture), "./functions/"+program)
		cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+goarch), os.Stderr
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("build %s for %s: %w", program, architecture, err)
		}
	}
	return os.WriteFile(filepath.Join(folder, "bootstrap"), []byte(bootstrap), 0o755)
}
